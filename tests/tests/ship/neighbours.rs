//! Sessions that share one locked-down container, and its memory, process table and tmpfs.

use std::{path::Path, thread, time::Duration};

use acpack_tests::{
    Run,
    acp::Client,
    binaries, eventually,
    mock::{Model, Step, chat_completions::ChatCompletions},
    world::real_store,
};
use serde_json::{Value, json};

use crate::{fixtures::prepared, podman::Podman};

const LIMITS: [&str; 3] = [
    "--max-memory=400M",
    "--max-processes=100",
    "--max-scratch=100M",
];

/// Each would take more than the container has, and then stop by itself.
const RUNAWAYS: [(&str, &str); 3] = [
    ("--max-memory", "head -c 3G /dev/zero | tail"),
    (
        "--max-processes",
        "for i in $(seq 1500); do sleep 30 & done; wait",
    ),
    ("--max-scratch", "head -c 3G /dev/zero >$TMPDIR/big"),
];

/// A container of the base image, with this build's launcher and with `store`.
fn start_container(podman: &Podman, store: &Path, memory: &str) -> String {
    let mut import = podman.command(&["import"]);
    import.arg(prepared("base.tar")).arg("localhost/base");
    import.run().ok();
    let launcher = binaries::folder().join("launcher");
    let started = podman
        .locked_down(&["--detach", "--user=10001:10001", "--pids-limit=1024"])
        .arg(format!("--memory={memory}"))
        .args([
            "--tmpfs=/var/lib/acpack:exec,mode=1777",
            "--tmpfs=/workspace:exec,mode=1777",
            "--env=ACPACK_STORE=/opt/store",
            "--env=ACPACK_STATE=/var/lib/acpack",
            "--env=HOME=/home/runner",
        ])
        .arg(format!("--volume={}:/opt/store:ro", store.display()))
        .arg(format!("--volume={}:/opt/launcher:ro", launcher.display()))
        .args(["localhost/base", "sleep", "600"])
        .run();
    started.ok().trim().to_owned()
}

struct Session {
    client: Client,
    id: String,
    _model: Model,
}

/// A session of Pi whose model has it run `command`.
fn open_session(podman: &Podman, container: &str, name: &str, command: &str) -> Session {
    let script = [
        Step::call("bash", json!({ "command": command })),
        Step::say("All done"),
    ];
    let model = podman.in_network_of(container, || Model::start(&ChatCompletions, script));
    let workspace = format!("/workspace/{name}");
    let mut mkdir = podman.command(&["exec", container, "mkdir", &workspace]);
    mkdir.run().ok();
    let key = "--env=OPENROUTER_API_KEY=sk-or-v1-the-real-key";
    let mut launcher = podman.command(&["exec", "--interactive", key, container]);
    launcher.args(["/opt/launcher", "run", "pi", "--snapshot=shared"]);
    launcher.args(["--workspace", &workspace, "--bind=OPENROUTER_API_KEY"]);
    launcher.arg(model.endpoint("openrouter.ai")).args(LIMITS);
    let mut client = Client::start(&mut launcher);
    client.initialize();
    let id = client.new_session(workspace.as_ref(), &[]);
    Session {
        client,
        id,
        _model: model,
    }
}

#[test]
#[ignore = "runs containers with podman; run by .ci/run"]
fn seven_sessions_finish_their_turns_while_the_eighth_runs_away() {
    let podman = Podman::new();
    let container = start_container(&podman, &real_store("pi"), "2g");
    let shell = |script| {
        let mut shell = podman.command(&["exec", &container, "sh", "-c", script]);
        shell.run().ok()
    };
    // Each neighbour keeps taking a process and some space until it is released.
    let work = "touch working; for i in $(seq 300); do [ -e released ] && break; \
                sleep 1 && date >>$TMPDIR/log || exit; done; touch finished";

    thread::scope(|scope| {
        for number in 0..7 {
            let mut session = open_session(&podman, &container, &format!("good{number}"), work);
            scope.spawn(move || {
                let said = session.client.prompt(&session.id, "Work");
                assert!(said.contains("All done"), "{said}");
                assert_eq!(session.client.end(), Some(0));
            });
        }
        eventually(Duration::from_secs(60), "all are in their turns", || {
            shell("find /workspace -name working").lines().count() == 7
        });
        for (limit, command) in RUNAWAYS {
            let mut session = open_session(&podman, &container, &format!("bad{limit}"), command);
            let prompt = json!([{ "type": "text", "text": "Run away" }]);
            let params = json!({ "sessionId": session.id, "prompt": prompt });
            let response = session.client.call("session/prompt", params);
            let error = &response["error"];
            assert_eq!(error["data"]["code"], "limit-passed", "{response}");
            assert!(error["message"].to_string().contains(limit), "{error}");
            assert_eq!(session.client.wait(), Some(128 + libc::SIGKILL));
        }
        shell("for folder in /workspace/good*; do touch $folder/released; done");
    });
    assert_eq!(shell("ls /workspace/good*/finished").lines().count(), 7);
}

#[test]
#[ignore = "runs containers with podman; run by .ci/run"]
fn the_exit_says_when_the_kernel_killed_the_agent_for_memory() {
    let podman = Podman::new();
    let pack = podman.world.install_tiny();
    let container = start_container(&podman, &podman.world.path("store"), "100m");
    let launch = format!(
        "mkdir /workspace/w; cd /workspace/w; head -c 300M /dev/zero | /opt/launcher exec {pack} --events-fd=3 -- tail 3>&1"
    );
    let outcome = podman
        .command(&["exec", &container, "sh", "-c", &launch])
        .run()
        .fails(128 + libc::SIGKILL, "ran out of memory");
    let exit: Value = serde_json::from_str(outcome.stdout.lines().last().unwrap()).unwrap();
    assert_eq!(exit["cause"], "out-of-memory");
    assert!(exit["host_oom_kills"].as_u64() > Some(0));
}
