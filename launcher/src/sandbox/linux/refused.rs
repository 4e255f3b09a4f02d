//! The system calls that the agent may never make, whatever the mode or the arguments.
//!
//! `seccompiler` compiles them into a filter of their own. The kernel takes the strictest answer of all the installed
//! filters, so a mistake in our own compiler cannot open these calls. Their x32 numbers, on a kernel that has that
//! ABI, are left to the main filter, which refuses every number that it does not know.

use libc::c_long;
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompFilter};

use super::calls::{self, Architecture};

/// Ways to more privilege that no ordinary work needs. They fail with EPERM.
const PRIVILEGED: &[c_long] = &[
    // Mounts and namespaces.
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_chroot,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
    libc::SYS_fsopen,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fspick,
    libc::SYS_setns,
    // The user's keyrings, and files by handle or by watching a whole mount.
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_name_to_handle_at,
    libc::SYS_open_by_handle_at,
    libc::SYS_fanotify_init,
    // The usual footholds of kernel exploits.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    calls::SYS_modify_ldt,
    calls::SYS_uselib,
    libc::SYS_pidfd_getfd,
    // The machine.
    libc::SYS_syslog,
    libc::SYS_reboot,
    libc::SYS_kexec_load,
    libc::SYS_kexec_file_load,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_delete_module,
    libc::SYS_swapon,
    libc::SYS_swapoff,
    libc::SYS_acct,
    libc::SYS_quotactl,
    libc::SYS_quotactl_fd,
    calls::SYS_iopl,
    calls::SYS_ioperm,
    libc::SYS_vhangup,
    libc::SYS_settimeofday,
    libc::SYS_clock_settime,
    libc::SYS_sethostname,
    libc::SYS_setdomainname,
];

/// Calls that hide their work from seccomp. On ENOSYS, programs fall back to `clone`, `openat` and plain I/O.
///
/// A `seccompiler` filter gives only one error, and each further filter slows the launch. So this filter refuses
/// these calls with EPERM like the rest, and the main filter, whose error takes precedence, turns that into ENOSYS.
pub const OPAQUE: &[c_long] = &[
    libc::SYS_clone3,
    libc::SYS_openat2,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];

/// The program must be installed before the main filter: of two errors, the kernel returns the later filter's.
pub fn compile() -> Result<BpfProgram, BackendError> {
    let refused = PRIVILEGED
        .iter()
        .chain(OPAQUE)
        .filter(|&&call| calls::exists(call));
    // A call with no conditions always matches.
    let rules = refused.map(|&call| (call, Vec::new())).collect();
    let on_mismatch = SeccompAction::Allow;
    let on_match = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    SeccompFilter::new(rules, on_mismatch, on_match, Architecture::HOST.seccompiler)?.try_into()
}
