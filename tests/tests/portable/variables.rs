//! `--env` refuses what would change the pack's own code, and nothing else of the kind.

use acpack_tests::{Run, World};
use serde_json::json;

#[test]
fn a_variable_is_refused_only_if_the_agent_would_load_other_code() {
    let world = World::new();
    let program = vec![0; 1 << 20];
    let with_files = |files| world.install(json!({"command": "agent"}), files);
    let large = [b"#!", &program[..]].concat();
    let alone = [("agent", &large[..])];
    let with_python = [("agent", &large[..]), ("lib/libpython3.13.so", b"")];
    let native = with_files(&alone[..]);
    let python = with_files(&with_python[..]);
    let script = world.install_tiny();
    let table = [
        (&native, "PYTHONPATH=src", true),
        (&native, "JAVA_TOOL_OPTIONS=-Xmx1g", true),
        (&native, "NODE_OPTIONS=--max-old-space-size=4096", true),
        (
            &native,
            "NODE_OPTIONS=--no-warnings --require=./a.js",
            false,
        ),
        (&native, "NODE_OPTIONS=--no-warnings ./a.js", false),
        (&native, "node_options=-r a", false),
        (&native, "LD_PRELOAD=a.so", false),
        (&native, "DYLD_INSERT_LIBRARIES=a", false),
        (&native, "BASH_ENV=a", false),
        (&python, "PYTHONPATH=src", false),
        (&script, "PYTHONPATH=src", false),
    ];
    for (pack, variable, is_accepted) in table {
        let mut launcher = world.launcher();
        let outcome = launcher
            .args(["run", pack, "--explain", "--env", variable])
            .run();
        if is_accepted {
            assert!(outcome.ok().contains(variable));
        } else {
            outcome.refused("would load code");
        }
    }

    let options = ["--env", "PYTHONPATH=src", "--env", "NODE_OPTIONS=-r a"];
    let mut command = world.shell(&script, "auto", &options, "echo $PYTHONPATH $NODE_OPTIONS");
    assert_eq!(command.run().ok(), "src -r a\n");
}

#[test]
fn a_token_is_sent_to_the_broker_and_is_not_printed() {
    let world = World::new();
    let options = ["--env", "GH=ghp_0123456789abcdefghijklmnopqrstuvwxyz"];
    let mut launcher = world.shell(&world.install_tiny(), "auto", &options, "true");
    let outcome = launcher.run().refused("--credential");
    assert!(!outcome.stderr.contains("0123456789"));
}
