//! A network of the test's own.

use std::{env, process::Command, thread};

use crate::{binaries, outcome::Run};

const INSIDE: &str = "ACPACK_TEST_OWN_NETWORK";

/// Runs `test` in new network and mount namespaces that hold only a loopback interface.
///
/// The calling test runs again in a child process, so this call must be its last step, and the
/// steps before it happen twice. In the child the test is root: either the real root, or the root
/// of a new user namespace.
pub fn own_network(test: impl FnOnce()) {
    let Some(mut again) = again_in_own_network() else {
        return test();
    };
    let name = thread::current()
        .name()
        .expect("a test's thread has its name")
        .to_owned();
    again.args(["--exact", &name, "--include-ignored", "--nocapture"]);
    let output = again
        .output()
        .expect("this test cannot run here: it needs unshare");
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        stdout.contains("running 1 test"),
        "this test cannot run here: it needs a network namespace\n{stderr}"
    );
    assert!(output.status.success(), "{stdout}\n{stderr}");
    print!("{stdout}");
}

/// Returns the command that starts this program again in new network and mount namespaces.
///
/// If the program is already in them, this brings up the loopback interface and returns `None`.
pub fn again_in_own_network() -> Option<Command> {
    if env::var_os(INSIDE).is_some() {
        Command::new("ip")
            .args(["link", "set", "lo", "up"])
            .run()
            .ok();
        return None;
    }
    let mut unshare = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.arg("--map-root-user");
    }
    unshare
        .args(["--net", "--mount"])
        .arg(env::current_exe().unwrap());
    // An ordinary user's PATH may lack the folders of the network tools.
    let path = format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap());
    unshare.env("PATH", path).env(INSIDE, "1");
    binaries::pass_on(&mut unshare);
    Some(unshare)
}
