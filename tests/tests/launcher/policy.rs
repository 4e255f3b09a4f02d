//! What only Linux's policy has to refuse or report.

use std::{fs, process::Stdio, time::Duration};

use acpack_tests::{MODES, Run, World, eventually};
use serde_json::json;

#[test]
fn the_kernels_settings_cannot_be_granted() {
    let world = World::new();
    let mut launcher = world.shell(
        &world.install_tiny(),
        "auto",
        &["--allow-write", "/proc/sys"],
        "true",
    );
    launcher.run().refused("grant-refused").refused("kernel");
}

#[test]
fn replacing_a_granted_file_is_reported_with_the_remedy() {
    for mode in MODES {
        let world = World::new();
        let pack = world.install_tiny();
        let granted = world.write("settings", "old");
        let mut launcher = world.launcher_with("3>../events 2>/dev/null");
        launcher
            .args(["exec", &pack, "--isolation", mode])
            .args(["--events-fd", "3", "--allow-read", "../settings"])
            .args(["--", "sh", "-c", "touch started; cat"]);
        let mut child = launcher.stdin(Stdio::piped()).spawn().unwrap();
        eventually(Duration::from_secs(30), "the agent has started", || {
            world.path("workspace/started").exists()
        });
        fs::rename(world.write("settings.new", "new"), granted).unwrap();
        eventually(Duration::from_secs(5), "it is reported", || {
            let events = json!(world.events()).to_string();
            events.contains("grant its folder")
        });
        assert!(child.wait().unwrap().success());
    }
}
