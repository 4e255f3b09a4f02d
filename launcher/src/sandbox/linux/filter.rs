//! The seccomp policy: what Landlock and the namespaces leave open, and what becomes of it.

use libc::*;

use super::bpf::{
    Rules, Test,
    Verdict::{Allow, Fail, Ignore, Supervise},
};
use crate::policy::{Mode, SandboxPolicy};

/// The Landlock ABIs that take over from seccomp.
const ABI_TRUNCATE: i32 = 3;
const ABI_SIGNALS: i32 = 6;
const ABI_UDP: i32 = 10;

/// The type of a socket, without its flags.
pub const SOCKET_TYPE: c_int = 0xf;
const F_SETOWN_EX: c_int = 15;
const IOPRIO_WHO_PROCESS: c_int = 1;
/// `O_TMPFILE` without the `O_DIRECTORY` that it includes.
const TMPFILE_BIT: c_int = O_TMPFILE & !O_DIRECTORY;
/// The calls that open by path, each with the place of its flags. The mode comes next.
const OPENS: [(c_long, u32); 2] = [(SYS_open, 1), (SYS_openat, 2)];

pub fn rules(policy: &SandboxPolicy, abi: i32) -> Rules {
    let mut rules = Rules::default();
    kernel_surface(&mut rules);
    ioctls(&mut rules);
    sockets(
        &mut rules,
        matches!(policy.mode, Mode::Namespaces { .. }) || abi >= ABI_UDP,
    );
    set_ids(&mut rules);
    limits_and_scheduling(&mut rules);
    for (call, flags) in OPENS {
        // This mode asks for neither reading nor writing, so Landlock lets it open anything, for ioctls.
        rules.add(
            &[call],
            &[masked(flags, O_ACCMODE, O_ACCMODE)],
            Fail(EACCES),
        );
    }
    // With namespaces, read-only mounts and separate processes and IPC do these jobs.
    if let Mode::Landlock { .. } = policy.mode {
        attributes(&mut rules, abi);
        metadata(&mut rules);
        other_processes(&mut rules, abi);
        rules.add(&[SYS_ioctl], &[is(1, low(TIOCGPTPEER))], Supervise);
    }
    handed_in(&mut rules, policy);
    rules
}

/// Ways to more privilege, or around the rest of this filter, that no ordinary work needs.
#[rustfmt::skip]
fn kernel_surface(rules: &mut Rules) {
    rules.add(&[
        // Mounts and namespaces.
        SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_open_tree, SYS_move_mount, SYS_mount_setattr,
        SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick, SYS_setns,
        // The user's keyrings, and files by handle or by watching a whole mount.
        SYS_add_key, SYS_request_key, SYS_keyctl, SYS_name_to_handle_at, SYS_open_by_handle_at, SYS_fanotify_init,
        // The usual footholds of kernel exploits.
        SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_modify_ldt, SYS_uselib, SYS_pidfd_getfd,
        // The machine.
        SYS_syslog, SYS_reboot, SYS_kexec_load, SYS_kexec_file_load, SYS_init_module, SYS_finit_module,
        SYS_delete_module, SYS_swapon, SYS_swapoff, SYS_acct, SYS_quotactl, SYS_quotactl_fd, SYS_iopl, SYS_ioperm,
        SYS_vhangup, SYS_settimeofday, SYS_clock_settime, SYS_sethostname, SYS_setdomainname,
    ], &[], Fail(EPERM));
    // These hide their work from seccomp. Programs fall back to `clone`, `openat` and plain I/O.
    rules.add(&[SYS_clone3, SYS_openat2, SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register], &[], Fail(ENOSYS));

    let namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    rules.add(&[SYS_clone], &[has_any(0, namespaces)], Fail(EPERM));
    rules.add(&[SYS_unshare], &[has_any(0, namespaces | CLONE_NEWTIME)], Fail(EPERM));
    // With a listener of its own, an agent that outlived the supervisor could approve its own calls.
    rules.add(&[SYS_seccomp], &[has_any(1, low(SECCOMP_FILTER_FLAG_NEW_LISTENER))], Fail(EPERM));
    // The supervisor could no longer read the process, and so not connect for it.
    rules.add(&[SYS_prctl], &[is(0, PR_SET_DUMPABLE), is(1, 0)], Ignore);
}

/// File systems have ioctls that change a file through a read-only descriptor, so only known ones pass.
fn ioctls(rules: &mut Rules) {
    const FIOSETOWN: c_int = 0x8901;
    const SIOCSPGRP: c_int = 0x8902;
    const FS_IOC_FIEMAP: c_ulong = 0xC020_660B;
    const FS_IOC_FSGETXATTR: c_ulong = 0x801C_581F;
    let class = |class: c_int| masked(1, 0xff00, class << 8);
    // Typing into a terminal, taking the console, loading a line discipline, and signalling by SIGIO.
    for request in [
        low(TIOCSTI),
        low(TIOCLINUX),
        low(TIOCCONS),
        low(TIOCSETD),
        FIOSETOWN,
        SIOCSPGRP,
    ] {
        rules.add(&[SYS_ioctl], &[is(1, request)], Fail(EPERM));
    }
    for request in [
        FICLONE,
        FICLONERANGE,
        FS_IOC_GETFLAGS,
        FS_IOC_FSGETXATTR,
        FS_IOC_FIEMAP,
    ] {
        rules.add(&[SYS_ioctl], &[is(1, low(request))], Allow);
    }
    // All but the terminals' and the sockets' classes.
    rules.add(
        &[SYS_ioctl],
        &[not(class(0x54)), not(class(0x89))],
        Fail(ENOTTY),
    );
}

/// The supervisor makes every stream socket and every connection. No other kind can reach anything outside.
fn sockets(rules: &mut Rules, udp_leads_nowhere: bool) {
    let of_type = |kind| masked(1, SOCKET_TYPE, kind);
    let internet = |protocol| {
        [
            (AF_INET, 0),
            (AF_INET, protocol),
            (AF_INET6, 0),
            (AF_INET6, protocol),
        ]
    };
    for kind in [SOCK_STREAM, SOCK_SEQPACKET] {
        rules.add(&[SYS_socket], &[is(0, AF_UNIX), of_type(kind)], Supervise);
        rules.add(&[SYS_socketpair], &[is(0, AF_UNIX), of_type(kind)], Allow);
    }
    // A datagram socket can send to any address without connecting, so the agent gets a pair that cannot.
    rules.add(
        &[SYS_socketpair],
        &[is(0, AF_UNIX), of_type(SOCK_DGRAM)],
        Supervise,
    );
    for (family, protocol) in internet(IPPROTO_TCP) {
        rules.add(
            &[SYS_socket],
            &[is(0, family), of_type(SOCK_STREAM), is(2, protocol)],
            Supervise,
        );
    }
    // Listing interfaces, which `getaddrinfo` and development servers do. Changing them takes a capability.
    rules.add(
        &[SYS_socket],
        &[is(0, AF_NETLINK), is(2, NETLINK_ROUTE)],
        Allow,
    );
    // Java and `if_nametoindex` list them through a UDP socket.
    for (family, protocol) in internet(IPPROTO_UDP)
        .into_iter()
        .filter(|_| udp_leads_nowhere)
    {
        rules.add(
            &[SYS_socket],
            &[is(0, family), of_type(SOCK_DGRAM), is(2, protocol)],
            Allow,
        );
    }
    rules.add(&[SYS_socket, SYS_socketpair], &[], Fail(EACCES));
    rules.add(&[SYS_bind, SYS_connect], &[], Supervise);

    // TCP Fast Open connects without `connect`, or long after it.
    rules.add(
        &[SYS_sendto, SYS_sendmmsg],
        &[has_any(3, MSG_FASTOPEN)],
        Fail(EOPNOTSUPP),
    );
    rules.add(
        &[SYS_sendmsg],
        &[has_any(2, MSG_FASTOPEN)],
        Fail(EOPNOTSUPP),
    );
    let fast_open = (SOL_TCP, TCP_FASTOPEN_CONNECT);
    // These send a connection by way of another address than the one that was checked.
    let source_routes = [
        (SOL_IP, IP_OPTIONS),
        (SOL_IPV6, IPV6_RTHDR),
        (SOL_IPV6, IPV6_2292PKTOPTIONS),
    ];
    // Joining a multicast group, on any kind of socket, has the kernel announce the group's address on the real link.
    let joins = [
        IP_ADD_MEMBERSHIP,
        IP_ADD_SOURCE_MEMBERSHIP,
        MCAST_JOIN_GROUP,
        MCAST_JOIN_SOURCE_GROUP,
    ]
    .map(|it| (SOL_IP, it));
    let joins_v6 = [
        IPV6_ADD_MEMBERSHIP,
        MCAST_JOIN_GROUP,
        MCAST_JOIN_SOURCE_GROUP,
    ]
    .map(|it| (SOL_IPV6, it));
    for (level, option) in [&source_routes[..], &joins, &joins_v6, &[fast_open]].concat() {
        rules.add(
            &[SYS_setsockopt],
            &[is(1, level), is(2, option)],
            Fail(ENOPROTOOPT),
        );
    }
    // It would let the agent share a port with a service of the same user.
    rules.add(
        &[SYS_setsockopt],
        &[is(1, SOL_SOCKET), is(2, SO_REUSEPORT)],
        Ignore,
    );
}

/// A set-user-ID or set-group-ID file in the workspace would lend the caller's identity to any user of the host.
fn set_ids(rules: &mut Rules) {
    let (user, group) = (S_ISUID.cast_signed(), S_ISGID.cast_signed());
    for (call, mode) in [
        (SYS_chmod, 1),
        (SYS_fchmod, 1),
        (SYS_fchmodat, 2),
        (SYS_fchmodat2, 2),
    ] {
        rules.add(&[call], &[has_any(mode, user)], Fail(EPERM));
        // On a folder it only passes the group on, as shared repositories do.
        rules.add(&[call], &[has_any(mode, group)], Supervise);
    }
    for (call, mode) in [(SYS_creat, 1), (SYS_mknod, 1), (SYS_mknodat, 2)] {
        rules.add(&[call], &[has_any(mode, user | group)], Fail(EPERM));
    }
    for (call, flags) in OPENS {
        rules.add(
            &[call],
            &[
                has_any(flags, O_CREAT | TMPFILE_BIT),
                has_any(flags + 1, user | group),
            ],
            Fail(EPERM),
        );
    }
}

/// Landlock does not govern reading extended attributes either, or watching a folder, which gives its files' names.
fn metadata(rules: &mut Rules) {
    rules.add(
        &[SYS_getxattr, SYS_lgetxattr, SYS_listxattr, SYS_llistxattr],
        &[],
        Supervise,
    );
    rules.add(
        &[SYS_inotify_init, SYS_inotify_init1, SYS_inotify_add_watch],
        &[],
        Supervise,
    );
}

/// No Landlock ABI governs a file's mode, owner, times or extended attributes.
#[rustfmt::skip]
fn attributes(rules: &mut Rules, abi: i32) {
    rules.add(&[
        SYS_chmod, SYS_fchmod, SYS_fchmodat, SYS_fchmodat2, SYS_chown, SYS_lchown, SYS_fchown, SYS_fchownat,
        SYS_utime, SYS_utimes, SYS_futimesat, SYS_utimensat,
        SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
    ], &[], Supervise);
    if abi < ABI_TRUNCATE {
        rules.add(&[SYS_truncate], &[], Supervise);
        // O_TRUNC empties a file even when it is not opened for writing, which is all that Landlock checks.
        for (call, flags) in OPENS {
            rules.add(&[call], &[masked(flags, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC)], Fail(EACCES));
        }
    }
}

/// These reach any process of the same user. In a PID namespace that is still the supervisor.
#[rustfmt::skip]
fn limits_and_scheduling(rules: &mut Rules) {
    // Process 0 is the caller.
    rules.add(&[
        SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam, SYS_sched_setattr,
    ], &[not(is(0, 0))], Supervise);
    for (call, one_process) in [(SYS_setpriority, PRIO_PROCESS.cast_signed()), (SYS_ioprio_set, IOPRIO_WHO_PROCESS)] {
        rules.add(&[call], &[not(is(0, one_process))], Fail(EPERM));
        rules.add(&[call], &[not(is(1, 0))], Supervise);
    }
    rules.add(&[SYS_prctl], &[is(0, PR_SCHED_CORE)], Fail(EPERM));
}

/// What else one process may do to another of the same user, beyond the tracing that Landlock confines.
#[rustfmt::skip]
fn other_processes(rules: &mut Rules, abi: i32) {
    // System V IPC and message queues have one name space for the whole host.
    rules.add(&[
        SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl,
        SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink,
    ], &[], Fail(ENOSYS));

    if abi < ABI_SIGNALS {
        // Group 0 is the caller's own, which lies within the agent's session.
        rules.add(&[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo], &[not(is(0, 0))], Supervise);
        rules.add(&[SYS_pidfd_send_signal], &[], Fail(ENOSYS));
        // A descriptor's owner is sent SIGIO.
        rules.add(&[SYS_fcntl], &[is(1, F_SETOWN), not(is(2, 0))], Supervise);
        rules.add(&[SYS_fcntl], &[is(1, F_SETOWN_EX)], Fail(EPERM));
    }
}

/// The opens that may be for something that the supervisor hands in, told by their flags. All others go straight on.
fn handed_in(rules: &mut Rules, policy: &SandboxPolicy) {
    let is_own = |folder: &str| policy.private_mounts.iter().any(|mount| mount == folder);
    for (call, flags) in OPENS {
        // A folder above the grants, as Bun opens it. `opendir` adds O_NONBLOCK, so walking a tree stays unsupervised.
        rules.add(
            &[call],
            &[masked(
                flags,
                O_DIRECTORY | O_NONBLOCK | O_PATH | TMPFILE_BIT,
                O_DIRECTORY,
            )],
            Supervise,
        );
        if !is_own("/tmp") {
            rules.add(&[call], &[has_any(flags, TMPFILE_BIT)], Supervise);
        }
        if let Mode::Landlock { .. } = policy.mode {
            // A shell's `> /dev/stderr`, in a terminal of the agent's own.
            rules.add(
                &[call],
                &[masked(flags, O_ACCMODE | O_EXCL, O_WRONLY)],
                Supervise,
            );
        }
        if !is_own("/dev/shm") {
            // Terminals and shared memory, and `shm_open` for reading.
            rules.add(&[call], &[masked(flags, O_ACCMODE, O_RDWR)], Supervise);
            rules.add(&[call], &[is(flags, O_NOFOLLOW | O_CLOEXEC)], Supervise);
        }
    }
    if !is_own("/dev/shm") {
        rules.add(&[SYS_link, SYS_unlink], &[], Supervise);
    }
}

fn masked(argument: u32, mask: c_int, value: c_int) -> Test {
    Test {
        argument,
        mask: mask.cast_unsigned(),
        value: value.cast_unsigned(),
        equal: true,
    }
}

fn is(argument: u32, value: c_int) -> Test {
    masked(argument, -1, value)
}

fn has_any(argument: u32, bits: c_int) -> Test {
    not(masked(argument, bits, 0))
}

fn not(test: Test) -> Test {
    Test {
        equal: !test.equal,
        ..test
    }
}

fn low(constant: c_ulong) -> c_int {
    u32::try_from(constant)
        .expect("the kernel takes it as an int")
        .cast_signed()
}
