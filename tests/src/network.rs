//! A network of the test's own.

use std::{env, process::Command, thread};

use crate::{Run, binaries};

const INSIDE: &str = "ACPACK_TEST_OWN_NETWORK";

/// Runs `test` in new network and mount namespaces that hold only a loopback interface.
///
/// The calling test runs again in a child process, so this must be the last thing it does, and what comes before
/// happens twice. The test is root there: the real one, or that of a new user namespace.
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
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(
        stdout.contains("running 1 test"),
        "this test cannot run here: it needs a network namespace\n{stderr}"
    );
    assert!(output.status.success(), "{stdout}\n{stderr}");
    print!("{stdout}");
}

/// The command that starts this program again in such namespaces; or nothing, if it is in them now.
pub fn again_in_own_network() -> Option<Command> {
    if env::var_os(INSIDE).is_some() {
        Command::new("ip")
            .args(["link", "set", "lo", "up"])
            .run()
            .ok();
        return None;
    }
    let mut unshare = Command::new("unshare");
    if !nix::unistd::geteuid().is_root() {
        unshare.arg("--map-root-user");
    }
    unshare
        .args(["--net", "--mount"])
        .arg(env::current_exe().unwrap());
    unshare
        .env(
            "PATH",
            format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap()),
        )
        .env(INSIDE, "1");
    binaries::pass_on(&mut unshare);
    Some(unshare)
}
