//! The virtual machines that `.ci/kernels` boots.
//!
//! A test that changes the whole machine goes in a module whose name has `in_guest`, and is marked
//! `#[ignore]`. Such tests run only in a guest, as root and one at a time.

use std::{env, fs};

const PTRACE_SCOPE: &str = "/proc/sys/kernel/yama/ptrace_scope";

pub fn is_guest() -> bool {
    env::var_os("ACPACK_TEST_GUEST").is_some()
}

/// Fails unless this machine is a guest, which is thrown away after the tests.
#[track_caller]
pub fn require() {
    assert!(
        is_guest(),
        "this test cannot run here: run it with .ci/kernels"
    );
}

/// The Landlock ABIs to limit the launcher to. A guest is there to test its kernel's own.
pub fn clamps(abis: &[&'static str]) -> Vec<&'static str> {
    if is_guest() {
        vec!["99"]
    } else {
        abis.to_vec()
    }
}

/// Sets Yama's scope until it is dropped. The kernel never leaves scope 3, so that is refused.
pub struct PtraceScope {
    before: String,
}

impl PtraceScope {
    pub fn set(scope: u8) -> Self {
        require();
        assert!(scope < 3);
        let before = fs::read_to_string(PTRACE_SCOPE).unwrap();
        fs::write(PTRACE_SCOPE, scope.to_string()).unwrap();
        Self { before }
    }
}

impl Drop for PtraceScope {
    fn drop(&mut self) {
        fs::write(PTRACE_SCOPE, &self.before).unwrap();
    }
}
