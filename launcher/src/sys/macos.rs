//! macOS's share: Seatbelt, and what libproc tells of processes. All of it is in libSystem.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    io, mem,
    net::{Ipv4Addr, SocketAddrV4},
    ptr,
};

use rustix::process::{Pid, getpid};

use super::result::checked;

// No public header declares these. Chromium, Firefox and WebKit rest on them.
unsafe extern "C" {
    fn sandbox_init_with_parameters(
        profile: *const c_char,
        flags: u64,
        parameters: *const *const c_char,
        error: *mut *mut c_char,
    ) -> c_int;
    fn sandbox_free_error(error: *mut c_char);
    fn sandbox_check(pid: libc::pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
    static SANDBOX_CHECK_NO_REPORT: c_int;
}

const SANDBOX_FILTER_GLOBAL_NAME: c_int = 2;
const PROC_PIDFDSOCKETINFO: c_int = 3;
const SOCKINFO_TCP: c_int = 2;

/// Confines this process, and all that it starts, for good. `parameters` are names and values in turn.
pub fn enter_seatbelt(profile: &CStr, parameters: &[CString]) -> Result<(), String> {
    let parameters: Vec<_> = parameters
        .iter()
        .map(|text| text.as_ptr())
        .chain([ptr::null()])
        .collect();
    let mut error = ptr::null_mut();
    // SAFETY: the strings outlive the call, and their list ends with a null pointer.
    if unsafe { sandbox_init_with_parameters(profile.as_ptr(), 0, parameters.as_ptr(), &mut error) }
        == 0
    {
        return Ok(());
    }
    if error.is_null() {
        return Err(io::Error::last_os_error().to_string());
    }
    // SAFETY: a failed call leaves a string here, which is ours to free.
    let message = unsafe { CStr::from_ptr(error) }
        .to_string_lossy()
        .into_owned();
    // SAFETY: it has been copied, and is not used again.
    unsafe { sandbox_free_error(error) };
    Err(message)
}

/// Whether Seatbelt would let a process look up a Mach service. Nothing, if it cannot say.
pub fn may_look_up(pid: Pid, service: &CStr) -> Option<bool> {
    // SAFETY: the flag is a constant of libSystem, and this filter takes one string, which outlives the call.
    let denied = unsafe {
        let filter = SANDBOX_FILTER_GLOBAL_NAME | SANDBOX_CHECK_NO_REPORT;
        sandbox_check(
            pid.as_raw_pid(),
            c"mach-lookup".as_ptr(),
            filter,
            service.as_ptr(),
        )
    };
    checked(denied).ok().map(|denied| denied == 0)
}

/// Asks for a process's arguments and environment, to learn whether that is allowed.
pub fn read_arguments(pid: Pid) -> io::Result<()> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.as_raw_pid()];
    let mut buffer = vec![0u8; 256 << 10];
    let mut size = buffer.len();
    // SAFETY: `name` has three parts, and `buffer` has room for `size` bytes.
    checked(unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            buffer.as_mut_ptr().cast(),
            &mut size,
            ptr::null_mut(),
            0,
        )
    })
    .map(drop)
}

fn byte_size<T: ?Sized>(value: &T) -> c_int {
    size_of_val(value)
        .try_into()
        .expect("the kernel's tables are far smaller")
}

/// A list of unknown length. `fill` gives how many items it wrote; libproc gives none when it fails.
fn list<T: Copy>(blank: T, fill: impl Fn(&mut [T]) -> usize) -> Vec<T> {
    let mut items = vec![blank; 2048];
    loop {
        let count = fill(&mut items);
        if count < items.len() {
            items.truncate(count);
            return items;
        }
        items.resize(count * 2, blank);
    }
}

/// Every process at one moment, the newest first.
pub fn all_processes() -> Vec<Pid> {
    let pids = list(0, |pids: &mut [libc::pid_t]| {
        // SAFETY: the size is that of `pids`.
        unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), byte_size(pids)) }
            .try_into()
            .unwrap_or(0)
    });
    pids.into_iter().filter_map(Pid::from_raw).collect()
}

/// Nothing, for a process that has exited.
pub fn parent(pid: Pid) -> Option<Pid> {
    // SAFETY: it is all integers.
    let mut info: libc::proc_bsdshortinfo = unsafe { mem::zeroed() };
    let flavor = libc::PROC_PIDT_SHORTBSDINFO;
    let size = byte_size(&info);
    // SAFETY: `size` is that of `info`.
    let written =
        unsafe { libc::proc_pidinfo(pid.as_raw_pid(), flavor, 0, (&raw mut info).cast(), size) };
    if written != size {
        return None;
    }
    Pid::from_raw(info.pbsi_ppid.cast_signed())
}

pub fn thread_count() -> io::Result<usize> {
    // SAFETY: it is all integers.
    let mut info: libc::proc_taskinfo = unsafe { mem::zeroed() };
    let flavor = libc::PROC_PIDTASKINFO;
    let size = byte_size(&info);
    // SAFETY: `size` is that of `info`.
    if unsafe {
        libc::proc_pidinfo(
            getpid().as_raw_pid(),
            flavor,
            0,
            (&raw mut info).cast(),
            size,
        )
    } != size
    {
        return Err(io::Error::last_os_error());
    }
    info.pti_threadnum.try_into().map_err(io::Error::other)
}

/// `struct socket_fdinfo` of `<sys/proc_info.h>`, as it is for TCP.
#[repr(C, align(8))]
struct SocketInfo {
    _file_and_socket: [u8; 256],
    kind: c_int,
    _reserved: u32,
    /// Ports are in network order, in the low half.
    remote_port: u32,
    local_port: u32,
    _generation_and_flags: [u8; 24],
    /// An IPv4 address is the last part, whether or not it is mapped into IPv6.
    remote_address: [[u8; 4]; 4],
    local_address: [[u8; 4]; 4],
    _rest: [u8; 464],
}

const _: () = assert!(size_of::<SocketInfo>() == 792);

/// The local and remote ends of the TCP sockets that a process holds, read as IPv4.
pub fn connections(pid: Pid) -> impl Iterator<Item = [SocketAddrV4; 2]> {
    let pid = pid.as_raw_pid();
    let descriptors = list(
        libc::proc_fdinfo {
            proc_fd: 0,
            proc_fdtype: 0,
        },
        |all| {
            // SAFETY: the size is that of `all`.
            let bytes = unsafe {
                libc::proc_pidinfo(
                    pid,
                    libc::PROC_PIDLISTFDS,
                    0,
                    all.as_mut_ptr().cast(),
                    byte_size(all),
                )
            };
            usize::try_from(bytes).unwrap_or(0) / size_of::<libc::proc_fdinfo>()
        },
    );
    let sockets = descriptors
        .into_iter()
        .filter(|it| it.proc_fdtype.cast_signed() == libc::PROX_FDTYPE_SOCKET);
    sockets.filter_map(move |socket| {
        // SAFETY: it is all integers.
        let mut info: SocketInfo = unsafe { mem::zeroed() };
        let number = socket.proc_fd;
        let size = byte_size(&info);
        // SAFETY: `size` is that of `info`.
        let written = unsafe {
            libc::proc_pidfdinfo(
                pid,
                number,
                PROC_PIDFDSOCKETINFO,
                (&raw mut info).cast(),
                size,
            )
        };
        let end = |address: [[u8; 4]; 4], port: u32| {
            let [high, low, ..] = port.to_le_bytes();
            SocketAddrV4::new(Ipv4Addr::from(address[3]), u16::from_be_bytes([high, low]))
        };
        let ends = [
            end(info.local_address, info.local_port),
            end(info.remote_address, info.remote_port),
        ];
        (written == size && info.kind == SOCKINFO_TCP).then_some(ends)
    })
}

/// How a socket, which Node gives its children for stdio, says that its peer has stopped writing.
pub const PEER_CLOSED: rustix::event::PollFlags = rustix::event::PollFlags::HUP;

pub fn own_executable() -> io::Result<std::path::PathBuf> {
    std::env::current_exe()
}
