//! How the system calls of x86-64 and AArch64 differ. The rest of the sandbox is written once, for both.
//!
//! AArch64 has no call that x86-64 lacks. It lacks x86's own calls, and the older forms of those that have a newer one,
//! such as `open` beside `openat`. Here each of those gets a negative number, as in libseccomp, so that a rule or a
//! `match` can name it on either processor. The filter leaves out the rules for such numbers, and refuses them like any
//! other that it does not know, so none reaches the supervisor.
//!
//! The values of flags differ too, such as `O_DIRECTORY`'s: take them from `libc`.

use std::ops::RangeInclusive;

use libc::c_long;
use seccompiler::TargetArch;

#[cfg(target_arch = "aarch64")]
pub use self::aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use libc::{
    SYS_access, SYS_chmod, SYS_chown, SYS_creat, SYS_futimesat, SYS_inotify_init, SYS_ioperm,
    SYS_iopl, SYS_lchown, SYS_link, SYS_mkdir, SYS_mknod, SYS_modify_ldt, SYS_open, SYS_rename,
    SYS_renameat, SYS_rmdir, SYS_symlink, SYS_unlink, SYS_uselib, SYS_utime, SYS_utimes,
};

/// `.ci/arm` compares these with the kernel's headers: a call that was wrongly taken for absent would have no rule.
#[cfg(target_arch = "aarch64")]
#[expect(non_upper_case_globals, reason = "they are named as in libc")]
mod aarch64 {
    use libc::c_long;

    /// The `libc` crate omits this call, but the kernel has it, and glibc's `rename` uses it.
    pub const SYS_renameat: c_long = 38;

    pub const SYS_access: c_long = -101;
    pub const SYS_chmod: c_long = -102;
    pub const SYS_chown: c_long = -103;
    pub const SYS_creat: c_long = -104;
    pub const SYS_futimesat: c_long = -105;
    pub const SYS_inotify_init: c_long = -106;
    pub const SYS_ioperm: c_long = -107;
    pub const SYS_iopl: c_long = -108;
    pub const SYS_lchown: c_long = -109;
    pub const SYS_link: c_long = -110;
    pub const SYS_mkdir: c_long = -111;
    pub const SYS_mknod: c_long = -112;
    pub const SYS_modify_ldt: c_long = -113;
    pub const SYS_open: c_long = -114;
    pub const SYS_rmdir: c_long = -115;
    pub const SYS_rename: c_long = -116;
    pub const SYS_symlink: c_long = -117;
    pub const SYS_unlink: c_long = -118;
    pub const SYS_uselib: c_long = -119;
    pub const SYS_utime: c_long = -120;
    pub const SYS_utimes: c_long = -121;
}

/// Whether this processor has the call.
pub const fn exists(call: c_long) -> bool {
    call >= 0
}

/// A call that asks whether a file is accessible, and the indexes of its arguments.
pub struct AccessCall {
    pub call: c_long,
    pub path: u8,
    pub mode: u8,
}

/// The call that the C library's `access` makes.
pub const ACCESS: AccessCall = if exists(SYS_access) {
    AccessCall {
        call: SYS_access,
        path: 0,
        mode: 1,
    }
} else {
    AccessCall {
        call: libc::SYS_faccessat,
        path: 1,
        mode: 2,
    }
};

/// One numbering of the system calls. A filter allows only its own, and kills a process that uses another, such as
/// that of 32-bit programs.
pub struct Architecture {
    /// The `AUDIT_ARCH_*` value that seccomp reports.
    pub audit: u32,
    pub seccompiler: TargetArch,
    /// The calls that the rules were written with in mind, up to `futex_requeue`, in ascending order. Any other
    /// number, x32's included, gets ENOSYS, which programs take for an older kernel.
    pub known: &'static [RangeInclusive<u32>],
}

impl Architecture {
    pub const X86_64: Self = Self {
        audit: 0xC000_003E,
        seccompiler: TargetArch::x86_64,
        known: &[0..=336, 424..=456],
    };

    /// The numbers from 244 to 259 are set aside for a processor's own calls, and this one has none.
    pub const AARCH64: Self = Self {
        audit: 0xC000_00B7,
        seccompiler: TargetArch::aarch64,
        known: &[0..=243, 260..=294, 424..=456],
    };

    pub const HOST: Self = if cfg!(target_arch = "aarch64") {
        Self::AARCH64
    } else {
        Self::X86_64
    };
}
