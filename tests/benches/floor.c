// The least that a sandbox of this design can cost. Nothing is checked, so this confines nothing.
//
//   floor read COMMAND…    Landlock with one rule for the working folder, and a filter that allows every call
//   floor create COMMAND…  a supervisor that opens each new file for the command, which must keep its working folder

#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

// Debian 12's headers lack this request, which makes the caller and the supervisor share a core.
#define SET_FLAGS _IOW('!', 4, __u64)
#define SYNC_WAKE_UP 1
#define RIGHTS_OF_ABI_3 ((1 << 15) - 1)

static int listener;
static pthread_barrier_t has_listener;

static long checked(long result) {
    if (result < 0)
        err(1, "floor");
    return result;
}

static int install(struct sock_filter *filter, unsigned short length, int flags) {
    struct sock_fprog program = {length, filter};
    return checked(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}

static void confine_reads(void) {
    __u64 rights = RIGHTS_OF_ABI_3;
    int ruleset = checked(syscall(SYS_landlock_create_ruleset, &rights, sizeof rights, 0));
    const char *folders[] = {"/", "."};
    for (int index = 0; index < 2; index++) {
        struct landlock_path_beneath_attr rule = {rights, checked(open(folders[index], O_PATH))};
        checked(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
    }
    checked(syscall(SYS_landlock_restrict_self, ruleset, 0));
    struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    install(&allow, 1, 0);
}

// Opens the file and answers with its descriptor in one step, which is the quickest way that the kernel has.
static void open_for(struct seccomp_notif *call) {
    char path[512] = {0};
    struct iovec ours = {path, sizeof path - 1};
    struct iovec theirs = {(void *)call->data.args[1], sizeof path - 1};
    process_vm_readv(call->pid, &ours, 1, &theirs, 1, 0);
    int file = open(path, call->data.args[2], call->data.args[3]);
    if (file < 0) {
        struct seccomp_notif_resp failure = {.id = call->id, .error = -errno};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &failure);
        return;
    }
    struct seccomp_notif_addfd answer = {.id = call->id, .flags = SECCOMP_ADDFD_FLAG_SEND, .srcfd = file};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &answer);
    close(file);
}

static void *supervise(void *unused) {
    pthread_barrier_wait(&has_listener);
    ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
            open_for(&call);
    }
    return unused;
}

// The supervisor's thread starts first, so the filter does not apply to it.
static void supervise_creations(void) {
    pthread_t supervisor;
    pthread_barrier_init(&has_listener, NULL, 2);
    pthread_create(&supervisor, NULL, supervise, NULL);
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET, O_CREAT, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    listener = install(filter, sizeof filter / sizeof *filter, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    pthread_barrier_wait(&has_listener);
}

int main(int count, char **arguments) {
    if (count < 3)
        errx(2, "usage: floor read|create COMMAND…");
    checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    if (strcmp(arguments[1], "read") == 0)
        confine_reads();
    else
        supervise_creations();
    if (checked(fork()) == 0)
        checked(execvp(arguments[2], arguments + 2));
    int status;
    checked(wait(&status));
    return status != 0;
}
