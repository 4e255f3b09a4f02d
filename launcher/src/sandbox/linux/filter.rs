//! The seccomp policy: what Landlock and the namespaces leave open, and what becomes of it.
//!
//! The calls that are always refused have a filter of their own, in `refused.rs`. The same rules serve both
//! processors: `calls.rs` has the calls in which they differ.

use libc::{
    AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, CLONE_NEWCGROUP, CLONE_NEWIPC, CLONE_NEWNET,
    CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWTIME, CLONE_NEWUSER, CLONE_NEWUTS, EACCES, ENOPROTOOPT,
    ENOSYS, ENOTTY, EOPNOTSUPP, EPERM, F_SETOWN, FICLONE, FICLONERANGE, FS_IOC_GETFLAGS,
    IP_ADD_MEMBERSHIP, IP_ADD_SOURCE_MEMBERSHIP, IP_OPTIONS, IPPROTO_TCP, IPPROTO_UDP,
    IPV6_2292PKTOPTIONS, IPV6_ADD_MEMBERSHIP, IPV6_RTHDR, MCAST_JOIN_GROUP,
    MCAST_JOIN_SOURCE_GROUP, MSG_FASTOPEN, NETLINK_ROUTE, O_ACCMODE, O_CLOEXEC, O_CREAT,
    O_DIRECTORY, O_EXCL, O_NOFOLLOW, O_NONBLOCK, O_PATH, O_RDONLY, O_RDWR, O_TMPFILE, O_TRUNC,
    O_WRONLY, PR_SCHED_CORE, PR_SET_DUMPABLE, PRIO_PROCESS, S_ISGID, S_ISUID,
    SECCOMP_FILTER_FLAG_NEW_LISTENER, SO_REUSEPORT, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM,
    SOL_IP, SOL_IPV6, SOL_SOCKET, SOL_TCP, SYS_bind, SYS_clone, SYS_connect, SYS_fchmod,
    SYS_fchmodat, SYS_fchmodat2, SYS_fchown, SYS_fchownat, SYS_fcntl, SYS_fremovexattr,
    SYS_fsetxattr, SYS_getxattr, SYS_inotify_add_watch, SYS_inotify_init1, SYS_ioctl,
    SYS_ioprio_set, SYS_kill, SYS_lgetxattr, SYS_listxattr, SYS_llistxattr, SYS_lremovexattr,
    SYS_lsetxattr, SYS_mknodat, SYS_mq_open, SYS_mq_unlink, SYS_msgctl, SYS_msgget, SYS_msgrcv,
    SYS_msgsnd, SYS_openat, SYS_pidfd_send_signal, SYS_prctl, SYS_prlimit64, SYS_removexattr,
    SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_sched_setaffinity, SYS_sched_setattr,
    SYS_sched_setparam, SYS_sched_setscheduler, SYS_seccomp, SYS_semctl, SYS_semget, SYS_semop,
    SYS_semtimedop, SYS_sendmmsg, SYS_sendmsg, SYS_sendto, SYS_setpriority, SYS_setsockopt,
    SYS_setxattr, SYS_shmat, SYS_shmctl, SYS_shmget, SYS_socket, SYS_socketpair, SYS_tgkill,
    SYS_tkill, SYS_truncate, SYS_unshare, SYS_utimensat, TCP_FASTOPEN_CONNECT, TIOCCONS,
    TIOCGPTPEER, TIOCLINUX, TIOCSETD, TIOCSTI, c_int, c_long, c_ulong,
};

use super::{
    bpf::{
        Condition, SeccompRules,
        Verdict::{Allow, Fail, Ignore, Supervise},
    },
    calls::{
        ACCESS, SYS_chmod, SYS_chown, SYS_creat, SYS_futimesat, SYS_inotify_init, SYS_lchown,
        SYS_link, SYS_mkdir, SYS_mknod, SYS_open, SYS_rename, SYS_renameat, SYS_rmdir, SYS_symlink,
        SYS_unlink, SYS_utime, SYS_utimes,
    },
    refused,
};
use crate::policy::{Mode, SandboxPolicy};

/// The Landlock ABIs that take over from seccomp.
const ABI_TRUNCATE: i32 = 3;
const ABI_SIGNALS: i32 = 6;

/// The type of a socket, without its flags.
pub const SOCKET_TYPE: c_int = 0xf;
const F_SETOWN_EX: c_int = 15;
const F_SETDELEG: c_int = 1040;
const IOPRIO_WHO_PROCESS: c_int = 1;
/// `O_TMPFILE` without the `O_DIRECTORY` that it includes.
const TMPFILE_BIT: c_int = O_TMPFILE & !O_DIRECTORY;

/// A call that takes a file's mode, and the index of that argument.
struct ModeCall {
    call: c_long,
    mode: u32,
}

/// A call that opens by path, and the indexes of its arguments.
struct OpenCall {
    call: c_long,
    flags: u32,
    mode: u32,
}

#[rustfmt::skip]
const OPENS: [OpenCall; 2] = [
    OpenCall { call: SYS_open, flags: 1, mode: 2 },
    OpenCall { call: SYS_openat, flags: 2, mode: 3 },
];
#[rustfmt::skip]
const MODE_CHANGES: [ModeCall; 4] = [
    ModeCall { call: SYS_chmod, mode: 1 },
    ModeCall { call: SYS_fchmod, mode: 1 },
    ModeCall { call: SYS_fchmodat, mode: 2 },
    ModeCall { call: SYS_fchmodat2, mode: 2 },
];
#[rustfmt::skip]
const CREATIONS: [ModeCall; 3] = [
    ModeCall { call: SYS_creat, mode: 1 },
    ModeCall { call: SYS_mknod, mode: 1 },
    ModeCall { call: SYS_mknodat, mode: 2 },
];

const TIME_CHANGES: &[c_long] = &[SYS_utime, SYS_utimes, SYS_futimesat, SYS_utimensat];
/// The calls beside `open` that add a name to a folder or take one away.
const NAME_CHANGES: &[c_long] = &[
    SYS_creat,
    SYS_mkdir,
    libc::SYS_mkdirat,
    SYS_mknod,
    SYS_mknodat,
    SYS_symlink,
    libc::SYS_symlinkat,
    SYS_link,
    libc::SYS_linkat,
    SYS_unlink,
    libc::SYS_unlinkat,
    SYS_rmdir,
    SYS_rename,
    SYS_renameat,
    libc::SYS_renameat2,
];

pub fn rules(policy: &SandboxPolicy, abi: i32) -> SeccompRules {
    let mut rules = SeccompRules::default();
    kernel_surface(&mut rules);
    ioctls(&mut rules);
    sockets(&mut rules);
    socket_options(&mut rules, policy.mode);
    set_ids(&mut rules);
    limits_and_scheduling(&mut rules);
    for OpenCall { call, flags, .. } in OPENS {
        // This mode asks for neither reading nor writing, so Landlock lets it open anything, for ioctls.
        rules.add(
            &[call],
            &[masked(flags, O_ACCMODE, O_ACCMODE)],
            Fail(EACCES),
        );
    }
    // With namespaces, read-only mounts and separate processes and IPC do these jobs.
    if let Mode::Landlock { .. } = policy.mode {
        access_attributes(&mut rules, abi);
        rules.add(TIME_CHANGES, &[], Supervise);
        metadata(&mut rules);
        other_processes(&mut rules, abi);
        rules.add(&[SYS_ioctl], &[is(1, as_int(TIOCGPTPEER))], Supervise);
    }
    if !policy.guarded.is_empty() {
        guarded(&mut rules, policy, abi);
    }
    handed_in(&mut rules, policy);
    if policy.layout.snapshot_kind() == crate::policy::Snapshot::Shared {
        // A lease or a delegation would make other launches wait to open or replace the snapshot's files.
        for command in [libc::F_SETLEASE, F_SETDELEG] {
            rules.add(&[SYS_fcntl], &[is(1, command)], Fail(EACCES));
        }
    }
    if !policy.hidden.is_empty() {
        supervise_access(&mut rules, libc::F_OK);
    }
    if !policy.hidden_from_git.is_empty() {
        supervise_access(&mut rules, libc::R_OK);
    }
    rules
}

/// Every call that could change a guarded folder. Opening only to read goes straight on.
fn guarded(rules: &mut SeccompRules, policy: &SandboxPolicy, abi: i32) {
    // A writable mount leaves a file's attributes open, and they can switch a hook on.
    if policy.mode.has_namespaces() {
        access_attributes(rules, abi);
        // Only `--protect` covers times, and unpacking an archive sets those of each file.
        if !policy.protection.patterns.is_empty() {
            rules.add(TIME_CHANGES, &[], Supervise);
        }
    }
    rules.add(NAME_CHANGES, &[], Supervise);
    rules.add(&[SYS_truncate], &[], Supervise);
    if crate::sys::linux::can_answer_with_descriptor() {
        // A lock that does not wait must not fail because the supervisor has yet to close its copy of a new file.
        rules.add(&[libc::SYS_flock], &[has_any(1, libc::LOCK_NB)], Supervise);
    }
    for OpenCall { call, flags, .. } in OPENS {
        rules.add(
            &[call],
            &[has_any(flags, O_ACCMODE | O_CREAT | O_TRUNC)],
            Supervise,
        );
    }
}

/// Ways to more privilege, or around the rest of this filter, that no ordinary work needs.
fn kernel_surface(rules: &mut SeccompRules) {
    rules.add(refused::OPAQUE, &[], Fail(ENOSYS));

    let namespaces = CLONE_NEWUSER
        | CLONE_NEWNS
        | CLONE_NEWPID
        | CLONE_NEWNET
        | CLONE_NEWIPC
        | CLONE_NEWUTS
        | CLONE_NEWCGROUP;
    rules.add(&[SYS_clone], &[has_any(0, namespaces)], Fail(EPERM));
    rules.add(
        &[SYS_unshare],
        &[has_any(0, namespaces | CLONE_NEWTIME)],
        Fail(EPERM),
    );
    // With a listener of its own, an agent that outlived the supervisor could approve its own calls.
    rules.add(
        &[SYS_seccomp],
        &[has_any(1, as_int(SECCOMP_FILTER_FLAG_NEW_LISTENER))],
        Fail(EPERM),
    );
    // The supervisor could no longer read the process, and so not connect for it.
    rules.add(&[SYS_prctl], &[is(0, PR_SET_DUMPABLE), is(1, 0)], Ignore);
}

/// File systems have ioctls that change a file through a read-only descriptor, so only known ones pass.
fn ioctls(rules: &mut SeccompRules) {
    const FIOSETOWN: c_int = 0x8901;
    const SIOCSPGRP: c_int = 0x8902;
    const FS_IOC_FIEMAP: c_ulong = 0xC020_660B;
    const FS_IOC_FSGETXATTR: c_ulong = 0x801C_581F;
    let class = |class: c_int| masked(1, 0xff00, class << 8);
    // Typing into a terminal, taking the console, loading a line discipline, and signalling by SIGIO.
    for request in [
        as_int(TIOCSTI),
        as_int(TIOCLINUX),
        as_int(TIOCCONS),
        as_int(TIOCSETD),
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
        rules.add(&[SYS_ioctl], &[is(1, as_int(request))], Allow);
    }
    // All but the terminals' and the sockets' classes.
    rules.add(
        &[SYS_ioctl],
        &[not(class(0x54)), not(class(0x89))],
        Fail(ENOTTY),
    );
}

/// The supervisor makes every socket that could reach anything outside, and every connection.
fn sockets(rules: &mut SeccompRules) {
    let of_type = |kind| masked(1, SOCKET_TYPE, kind);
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
    internet_sockets(rules, SOCK_STREAM, IPPROTO_TCP);
    internet_sockets(rules, SOCK_DGRAM, IPPROTO_UDP);
    // Listing interfaces, which `getaddrinfo` and development servers do. Changing them takes a capability.
    rules.add(
        &[SYS_socket],
        &[is(0, AF_NETLINK), is(2, NETLINK_ROUTE)],
        Allow,
    );
    rules.add(&[SYS_socket, SYS_socketpair], &[], Fail(EACCES));
    rules.add(&[SYS_bind, SYS_connect], &[], Supervise);

    // TCP Fast Open connects without `connect`.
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
}

fn internet_sockets(rules: &mut SeccompRules, kind: c_int, protocol: c_int) {
    for family in [AF_INET, AF_INET6] {
        // Protocol 0 asks for the default one of that type.
        for protocol in [0, protocol] {
            let conditions = [is(0, family), masked(1, SOCKET_TYPE, kind), is(2, protocol)];
            rules.add(&[SYS_socket], &conditions, Supervise);
        }
    }
}

fn socket_options(rules: &mut SeccompRules, mode: Mode) {
    let mut refuse = |level, options: &[c_int]| {
        for &option in options {
            rules.add(
                &[SYS_setsockopt],
                &[is(1, level), is(2, option)],
                Fail(ENOPROTOOPT),
            );
        }
    };
    // Source routes send a connection by way of another address than the one that was checked.
    refuse(SOL_IP, &[IP_OPTIONS]);
    refuse(SOL_IPV6, &[IPV6_RTHDR, IPV6_2292PKTOPTIONS]);
    // Joining a multicast group, on any kind of socket, has the kernel announce the group's address on the real link.
    refuse(
        SOL_IP,
        &[
            IP_ADD_MEMBERSHIP,
            IP_ADD_SOURCE_MEMBERSHIP,
            MCAST_JOIN_GROUP,
            MCAST_JOIN_SOURCE_GROUP,
        ],
    );
    refuse(
        SOL_IPV6,
        &[
            IPV6_ADD_MEMBERSHIP,
            MCAST_JOIN_GROUP,
            MCAST_JOIN_SOURCE_GROUP,
        ],
    );
    // With this form of TCP Fast Open, the connection is made long after `connect`.
    refuse(SOL_TCP, &[TCP_FASTOPEN_CONNECT]);
    // Without a network namespace a UDP socket is bound from the start, and the kernel would refuse this option.
    if !mode.has_namespaces() {
        rules.add(
            &[SYS_setsockopt],
            &[is(1, SOL_IPV6), is(2, libc::IPV6_V6ONLY)],
            Supervise,
        );
    }
    // SO_REUSEPORT would let the agent share a port with a service of the same user.
    rules.add(
        &[SYS_setsockopt],
        &[is(1, SOL_SOCKET), is(2, SO_REUSEPORT)],
        Ignore,
    );
}

/// A set-user-ID or set-group-ID file in the workspace would lend the caller's identity to any user of the host.
fn set_ids(rules: &mut SeccompRules) {
    let user = S_ISUID.cast_signed();
    let group = S_ISGID.cast_signed();
    for ModeCall { call, mode } in MODE_CHANGES {
        rules.add(&[call], &[has_any(mode, user)], Fail(EPERM));
        // On a folder, set-group-ID only passes the group on, as shared repositories do.
        rules.add(&[call], &[has_any(mode, group)], Supervise);
    }
    for ModeCall { call, mode } in CREATIONS {
        rules.add(&[call], &[has_any(mode, user | group)], Fail(EPERM));
    }
    for OpenCall { call, flags, mode } in OPENS {
        rules.add(
            &[call],
            &[
                has_any(flags, O_CREAT | TMPFILE_BIT),
                has_any(mode, user | group),
            ],
            Fail(EPERM),
        );
    }
}

/// Landlock does not govern reading extended attributes either, or watching a folder, which gives its files' names.
fn metadata(rules: &mut SeccompRules) {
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
fn access_attributes(rules: &mut SeccompRules, abi: i32) {
    rules.add(
        &[
            SYS_chmod,
            SYS_fchmod,
            SYS_fchmodat,
            SYS_fchmodat2,
            SYS_chown,
            SYS_lchown,
            SYS_fchown,
            SYS_fchownat,
            SYS_setxattr,
            SYS_lsetxattr,
            SYS_fsetxattr,
            SYS_removexattr,
            SYS_lremovexattr,
            SYS_fremovexattr,
        ],
        &[],
        Supervise,
    );
    if abi < ABI_TRUNCATE {
        rules.add(&[SYS_truncate], &[], Supervise);
        // O_TRUNC empties a file even when it is not opened for writing, which is all that Landlock checks.
        for OpenCall { call, flags, .. } in OPENS {
            rules.add(
                &[call],
                &[masked(flags, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC)],
                Fail(EACCES),
            );
        }
    }
}

/// Calls that set limits or scheduling reach any process of the same user. Even in a PID namespace, the supervisor
/// is such a process.
fn limits_and_scheduling(rules: &mut SeccompRules) {
    // Process 0 is the caller.
    rules.add(
        &[
            SYS_prlimit64,
            SYS_sched_setaffinity,
            SYS_sched_setscheduler,
            SYS_sched_setparam,
            SYS_sched_setattr,
        ],
        &[not(is(0, 0))],
        Supervise,
    );
    for (call, one_process) in [
        (SYS_setpriority, PRIO_PROCESS.cast_signed()),
        (SYS_ioprio_set, IOPRIO_WHO_PROCESS),
    ] {
        rules.add(&[call], &[not(is(0, one_process))], Fail(EPERM));
        rules.add(&[call], &[not(is(1, 0))], Supervise);
    }
    rules.add(&[SYS_prctl], &[is(0, PR_SCHED_CORE)], Fail(EPERM));
}

/// What else one process may do to another of the same user, beyond the tracing that Landlock confines.
fn other_processes(rules: &mut SeccompRules, abi: i32) {
    // System V IPC and message queues have one name space for the whole host.
    rules.add(&[SYS_shmget, SYS_shmat, SYS_shmctl], &[], Supervise);
    rules.add(
        &[
            SYS_semget,
            SYS_semop,
            SYS_semtimedop,
            SYS_semctl,
            SYS_msgget,
            SYS_msgsnd,
            SYS_msgrcv,
            SYS_msgctl,
            SYS_mq_open,
            SYS_mq_unlink,
        ],
        &[],
        Fail(ENOSYS),
    );

    if abi < ABI_SIGNALS {
        // Group 0 is the caller's own, which lies within the agent's session.
        rules.add(
            &[
                SYS_kill,
                SYS_tkill,
                SYS_tgkill,
                SYS_rt_sigqueueinfo,
                SYS_rt_tgsigqueueinfo,
            ],
            &[not(is(0, 0))],
            Supervise,
        );
        rules.add(&[SYS_pidfd_send_signal], &[], Fail(ENOSYS));
        // A descriptor's owner is sent SIGIO.
        rules.add(&[SYS_fcntl], &[is(1, F_SETOWN), not(is(2, 0))], Supervise);
        rules.add(&[SYS_fcntl], &[is(1, F_SETOWN_EX)], Fail(EPERM));
    }
}

/// The opens that may be for something that the supervisor hands in, told by their flags. All others go straight on.
fn handed_in(rules: &mut SeccompRules, policy: &SandboxPolicy) {
    let is_private = |folder: &str| policy.private_mounts.iter().any(|mount| mount == folder);
    for OpenCall { call, flags, .. } in OPENS {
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
        if !is_private("/tmp") || policy.guarded.iter().any(|folder| folder == "/tmp") {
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
        if !is_private("/dev/shm") {
            // Terminals and shared memory, and `shm_open` for reading.
            rules.add(&[call], &[masked(flags, O_ACCMODE, O_RDWR)], Supervise);
            rules.add(&[call], &[is(flags, O_NOFOLLOW | O_CLOEXEC)], Supervise);
        }
    }
    if policy.lends_shared_memory() {
        shared_memory(rules);
    }
}

/// The calls that may change a name in `/dev/shm`, and the one by which a new program is noticed.
fn shared_memory(rules: &mut SeccompRules) {
    for OpenCall { call, flags, .. } in OPENS {
        rules.add(&[call], &[has_any(flags, O_CREAT)], Supervise);
    }
    let changes = [
        SYS_creat,
        SYS_link,
        libc::SYS_linkat,
        SYS_unlink,
        libc::SYS_unlinkat,
        SYS_rename,
        SYS_renameat,
        libc::SYS_renameat2,
    ];
    rules.add(&changes, &[], Supervise);
    supervise_access(rules, libc::R_OK);
}

fn supervise_access(rules: &mut SeccompRules, mode: c_int) {
    rules.add(&[ACCESS.call], &[is(ACCESS.mode.into(), mode)], Supervise);
}

fn masked(argument: u32, mask: c_int, value: c_int) -> Condition {
    Condition {
        argument,
        mask: mask.cast_unsigned(),
        value: value.cast_unsigned(),
        equal: true,
    }
}

fn is(argument: u32, value: c_int) -> Condition {
    masked(argument, -1, value)
}

fn has_any(argument: u32, bits: c_int) -> Condition {
    not(masked(argument, bits, 0))
}

fn not(condition: Condition) -> Condition {
    Condition {
        equal: !condition.equal,
        ..condition
    }
}

/// A constant that libc declares as a `long`, as the `int` that the kernel reads.
fn as_int(constant: c_ulong) -> c_int {
    u32::try_from(constant)
        .expect("the kernel takes it as an int")
        .cast_signed()
}
