//! Linux's share: namespaces, mounts, Landlock's version and seccomp.

use std::{
    io, mem,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
    ptr,
    sync::LazyLock,
};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp, sock_filter};

use super::result::checked;

const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;
const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP: u64 = 1;
const DEFERRING_SIGNALS: libc::c_ulong =
    libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

fn int(result: libc::c_long) -> i32 {
    i32::try_from(result).expect("ids, descriptors and versions are ints")
}

/// Sets `MOUNT_ATTR_*` flags on a mount, and with `AT_RECURSIVE` on all beneath it.
pub fn restrict_mount(mount: BorrowedFd, attributes: u64, flags: i32) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let size = size_of_val(&change);
    // SAFETY: the path and `change` outlive the call, which only reads them, and `size` is that of `change`.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            flags | libc::AT_EMPTY_PATH,
            &change,
            size,
        )
    })
    .map(drop)
}

pub fn bring_up_loopback(socket: BorrowedFd) -> io::Result<()> {
    let mut name = [0; libc::IFNAMSIZ];
    // A `c_char` is signed on x86-64 and unsigned on AArch64.
    name[..2].copy_from_slice(&b"lo".map(|byte| libc::c_char::from_ne_bytes([byte])));
    let flags = libc::IFF_UP.try_into().expect("IFF_UP is 1");
    let request = libc::ifreq {
        ifr_name: name,
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: flags },
    };
    // SAFETY: SIOCSIFFLAGS reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS, &request) }).map(drop)
}

pub fn landlock_abi() -> io::Result<i32> {
    let call = libc::SYS_landlock_create_ruleset;
    let flags = LANDLOCK_CREATE_RULESET_VERSION;
    // SAFETY: asking for the version takes a null pointer and a size of zero.
    checked(unsafe { libc::syscall(call, ptr::null::<u8>(), 0usize, flags) }).map(int)
}

/// Whether only a fatal signal interrupts a supervised call once it has been received. RHEL 9's kernel has a recent
/// Landlock, and lacks this.
pub fn can_defer_signals() -> bool {
    static IS_KNOWN: LazyLock<bool> = LazyLock::new(|| {
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: the kernel checks the flags, and then fails to read a program from the null pointer.
        let probed = checked(unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                mode,
                DEFERRING_SIGNALS,
                ptr::null::<u8>(),
            )
        });
        probed.is_err_and(|cause| cause.raw_os_error() == Some(libc::EFAULT))
    });
    *IS_KNOWN
}

/// Installs a filter on this thread, and gives the descriptor on which its supervised calls arrive.
pub fn install_filter(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let len = program.len().try_into().map_err(io::Error::other)?;
    let program = libc::sock_fprog {
        len,
        filter: program.as_ptr().cast_mut(),
    };
    let flags = if can_defer_signals() {
        DEFERRING_SIGNALS
    } else {
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
    };
    // SAFETY: `program` points to `len` instructions, which the kernel only copies.
    let listener = checked(unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        )
    })?;
    // SAFETY: with NEW_LISTENER the result is a new descriptor that nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(int(listener)) })
}

/// Has the caller and the supervisor hand one core back and forth, which makes a call several times quicker.
pub fn prefer_same_core(listener: BorrowedFd) -> io::Result<()> {
    let request = libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS;
    let flags = SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP;
    // SAFETY: this request takes its flags by value.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), request, flags) }).map(drop)
}

pub fn receive_call(listener: BorrowedFd) -> io::Result<seccomp_notif> {
    // SAFETY: `seccomp_notif` is all integers, and the kernel wants it zeroed.
    let mut call: seccomp_notif = unsafe { mem::zeroed() };
    // SAFETY: this request writes one `seccomp_notif`.
    checked(unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_RECV,
            &mut call,
        )
    })?;
    Ok(call)
}

pub fn answer_call(listener: BorrowedFd, answer: &seccomp_notif_resp) -> io::Result<()> {
    // SAFETY: this request reads one `seccomp_notif_resp`.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, answer) })
        .map(drop)
}

/// Copies a descriptor into the caller of a supervised call, and gives its number there.
pub fn install_descriptor(listener: BorrowedFd, request: &seccomp_notif_addfd) -> io::Result<i32> {
    // SAFETY: this request reads one `seccomp_notif_addfd`.
    checked(unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_ADDFD,
            request,
        )
    })
}

/// Whether installing a descriptor and answering in one step is safe. In Linux 6.18 the call returns 0 if the supervisor
/// is stopped or frozen during that step, as by `docker pause`. In Linux 7.3, which has this Landlock ABI, it does not.
pub fn can_answer_with_descriptor() -> bool {
    static IS_SAFE: LazyLock<bool> = LazyLock::new(|| landlock_abi().is_ok_and(|abi| abi >= 11));
    // If a signal made the step fail, the descriptor would be lost.
    *IS_SAFE && can_defer_signals()
}

/// Enters the domain of a ruleset that another process built.
pub fn enter_landlock(ruleset: BorrowedFd) -> io::Result<()> {
    // SAFETY: this call takes no pointer.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0u32) })
        .map(drop)
}

/// Any signal, the real-time ones included, to send to another process.
pub fn signal_by_number(number: i32) -> Option<rustix::process::Signal> {
    // SAFETY: it is not zero, and what a C library reserves matters only to the process that it is sent to.
    (1..=64)
        .contains(&number)
        .then(|| unsafe { rustix::process::Signal::from_raw_unchecked(number) })
}

pub fn thread_count() -> io::Result<usize> {
    Ok(std::fs::read_dir("/proc/self/task")?.count())
}

/// How a socket, which Node gives its children for stdio, says that its peer has stopped writing.
pub const PEER_CLOSED: rustix::event::PollFlags = rustix::event::PollFlags::RDHUP;

/// A path that executes this very program, even if its file has been replaced or removed.
pub fn own_executable() -> io::Result<std::path::PathBuf> {
    Ok("/proc/self/exe".into())
}

pub fn is_call_waiting(listener: BorrowedFd, id: u64) -> bool {
    // SAFETY: this request reads one `u64`.
    unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_ID_VALID,
            &id,
        ) == 0
    }
}

/// Takes a lease, which makes every other `open` of the file wait until this descriptor is closed.
pub fn hold_up_opens(file: BorrowedFd) -> io::Result<()> {
    // The kernel announces each open that waits with SIGIO, which would end this process.
    // SAFETY: ignoring a signal runs no code of ours.
    unsafe { libc::signal(libc::SIGIO, libc::SIG_IGN) };
    // SAFETY: F_SETLEASE takes no pointer.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) }).map(drop)
}

/// Asks for the shortest time slices for this thread. From Linux 6.12, it then runs soon after it wakes, however many
/// others are busy. Its share of the CPU stays the same.
pub fn shorten_time_slice() -> io::Result<()> {
    const SHORTEST_NANOSECONDS: u64 = 100_000;
    // SAFETY: the structure holds only integers.
    let mut attributes: libc::sched_attr = unsafe { mem::zeroed() };
    let size = size_of_val(&attributes);
    // SAFETY: the kernel writes at most `size` bytes, which the structure has.
    checked(unsafe { libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) })?;
    attributes.sched_runtime = SHORTEST_NANOSECONDS;
    // SAFETY: the kernel has just filled in the structure, with its size.
    checked(unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) })?;
    Ok(())
}
