//! The guardian and the supervisor hold no credential and no capability, and show the agent nothing of the caller's.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    process::{Child, Stdio},
    time::Duration,
};

use acpack_tests::{MODES, Run, World, eventually, own_network};
use serde_json::json;

const BOUND_KEY: &str = "sk-bound-4f1c9a7e02d35b68";
const PASSED_KEY: &str = "sk-passed-90be27c4a1f8d653";
const UNRELATED_TOKEN: &str = "unrelated-77d0e4b19ac3f52e";
const GATEWAY_PATH: &str = "tenant-3b7e91c05da2";

/// A launch with three secrets, whose command waits until its input ends.
struct Launch {
    launcher: Child,
    _world: World,
}

impl Launch {
    fn start(mode: &str) -> Self {
        let world = World::new();
        let credential = json!({"header": "x-key", "hosts": ["api.test"]});
        let profile = json!({"credentials": {"BOUND": credential, "PASSED": credential}});
        let pack = world.install_script("#!/bin/sh\n", profile);
        world.write("credentials", json!({"PASSED": PASSED_KEY}).to_string());
        let launcher = world
            .launcher_with("3<../credentials")
            .args([
                "exec",
                &pack,
                "--isolation",
                mode,
                "--bind",
                "BOUND",
                "--credentials-fd",
                "3",
            ])
            .args([
                "--endpoint",
                &format!("api.test=http://127.0.0.1:1/{GATEWAY_PATH}"),
            ])
            .args(["--", "sh", "-c", "touch started; cat"])
            .env("BOUND", BOUND_KEY)
            .env("UNRELATED", UNRELATED_TOKEN)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let has_started = || world.path("workspace/started").exists();
        eventually(
            Duration::from_secs(30),
            "the command has started",
            has_started,
        );
        Self {
            launcher,
            _world: world,
        }
    }

    fn helpers(&self) -> [u32; 2] {
        let guardian = only_child(self.launcher.id());
        [guardian, only_child(guardian)]
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        self.launcher.wait().unwrap();
    }
}

fn only_child(parent: u32) -> u32 {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap();
    children.trim().parse().unwrap()
}

/// All of a process's writable memory, which holds its heap, its stacks, its arguments and its environment.
fn memory_of(pid: u32) -> String {
    let memory = File::open(format!("/proc/{pid}/mem"))
        .expect("this test cannot run here: it must trace processes");
    let mut text = String::new();
    for mapping in fs::read_to_string(format!("/proc/{pid}/maps"))
        .unwrap()
        .lines()
    {
        let (range, details) = mapping.split_once(' ').unwrap();
        let (start, end) = range.split_once('-').unwrap();
        let [start, end] = [start, end].map(|address| u64::from_str_radix(address, 16).unwrap());
        if details.starts_with("rw") {
            let mut bytes = vec![0; (end - start).try_into().unwrap()];
            // A thread that exits takes its mappings with it.
            if memory.read_exact_at(&mut bytes, start).is_ok() {
                text += &String::from_utf8_lossy(&bytes);
            }
        }
    }
    text
}

#[test]
fn no_helpers_memory_holds_a_key() {
    // There the test is root, and so may read processes that have closed themselves to their user.
    own_network(|| {
        for mode in MODES.into_iter().chain(["none"]) {
            let launch = Launch::start(mode);
            let secrets = [BOUND_KEY, PASSED_KEY, UNRELATED_TOKEN, GATEWAY_PATH];
            let launchers = memory_of(launch.launcher.id());
            assert!(
                secrets.iter().all(|secret| launchers.contains(secret)),
                "{mode}"
            );
            for helper in launch.helpers() {
                let memory = memory_of(helper);
                assert!(memory.contains("acpack-guardian"), "{mode}");
                for secret in secrets {
                    assert!(!memory.contains(secret), "{mode}: a helper holds {secret}");
                }
            }
        }
    });
}

fn assert_no_capability(pid: u32, mode: &str) {
    for thread in fs::read_dir(format!("/proc/{pid}/task")).unwrap() {
        let Ok(status) = fs::read_to_string(thread.unwrap().path().join("status")) else {
            continue;
        };
        for set in ["CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"] {
            assert!(
                status.contains(&format!("{set}:\t0000000000000000")),
                "{mode}: {status}"
            );
        }
        assert!(status.contains("NoNewPrivs:\t1"), "{mode}: {status}");
    }
}

#[test]
fn reading_a_long_list_of_files_to_judge_a_variable_leaves_no_thread_with_a_capability() {
    own_network(|| {
        let world = World::new();
        // At this size the command counts as native, so PYTHONPATH is accepted once the list shows no Python.
        let agent = format!(
            "#!/bin/sh\ntouch started\nexec cat\n{}",
            "\n".repeat(1 << 20)
        );
        let names: Vec<String> = (0..2000).map(|number| format!("{number:0200}")).collect();
        let mut files: Vec<(&str, &[u8])> = vec![("agent", agent.as_bytes())];
        files.extend(names.iter().map(|name| (name.as_str(), &b""[..])));
        let pack = world.install(json!({"command": "agent"}), &files);
        let mut launcher = world.launcher();
        launcher.args(["run", &pack, "--env", "PYTHONPATH=src"]);
        let mut launcher = launcher.stdin(Stdio::piped()).spawn().unwrap();
        eventually(Duration::from_secs(30), "the agent has started", || {
            world.path("workspace/started").exists()
        });
        assert_no_capability(launcher.id(), "auto");
        launcher.wait().unwrap();
    });
}

#[test]
fn started_by_root_no_thread_keeps_or_can_gain_a_capability() {
    own_network(|| {
        let own_status = fs::read_to_string("/proc/self/status").unwrap();
        assert!(!own_status.contains("CapEff:\t0000000000000000"));
        for mode in MODES {
            let launch = Launch::start(mode);
            for pid in launch.helpers().into_iter().chain([launch.launcher.id()]) {
                assert_no_capability(pid, mode);
            }
        }
    });
}

/// The kernel refuses this to a process of the same user exactly when it would also refuse to dump core.
#[test]
fn no_process_of_the_launchers_is_open_to_its_own_user() {
    own_network(|| {
        let can_read = |pid: u32| {
            let mut unprivileged = std::process::Command::new("setpriv");
            unprivileged.args([
                "--bounding-set=-all",
                "--inh-caps=-all",
                "readlink",
                &format!("/proc/{pid}/exe"),
            ]);
            unprivileged.run().code == Some(0)
        };
        let launch = Launch::start("landlock");
        let [guardian, supervisor] = launch.helpers();
        assert!(
            can_read(only_child(supervisor)),
            "the agent itself is an ordinary process"
        );
        for pid in [launch.launcher.id(), guardian, supervisor] {
            assert!(!can_read(pid));
        }
    });
}

#[test]
fn with_namespaces_the_agent_sees_none_of_the_launchers_arguments() {
    let world = World::new();
    let endpoint = format!("api.test=http://127.0.0.1:1/{GATEWAY_PATH}");
    let options = ["--allow-host", "api.test", "--endpoint", &endpoint];
    let script = "cat /proc/[0-9]*/cmdline";
    let seen = world
        .shell(&world.install_tiny(), "namespaces", &options, script)
        .run()
        .ok();
    assert!(
        seen.contains(script) && !seen.contains(GATEWAY_PATH),
        "{seen}"
    );
}
