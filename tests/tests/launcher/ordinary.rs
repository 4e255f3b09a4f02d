//! Ordinary work runs under default flags.

use std::{env, fs};

use acpack_tests::{
    MODES, Run, World,
    guest::clamps,
    launch::{ABIS, User},
    own_network,
};

fn run_ordinary_py(mode: &str, user: User, abi: &str) {
    let world = World::new();
    let pack = world.install_tiny();
    world.write(
        "home/.gitconfig",
        "[user]\nname = The User\nemail = user@example.test\n",
    );
    world.write("workspace/ordinary.py", include_str!("scripts/ordinary.py"));
    let mut launcher = user.launcher(&world);
    user.own(&world);
    launcher
        .args(["exec", &pack, "--isolation", mode])
        .args(["--", "python3", "-m", "unittest", "ordinary"])
        .env("ACPACK_LANDLOCK_ABI", abi);
    let outcome = launcher.run();
    assert!(
        outcome.code == Some(0) && outcome.stderr.contains("\nOK\n"),
        "{user:?} {abi}\n{}",
        outcome.stderr
    );
}

fn files_terminals_processes_and_servers(mode: &str) {
    own_network(|| {
        for user in User::BOTH {
            for abi in clamps(&ABIS) {
                run_ordinary_py(mode, user, abi);
            }
        }
    });
}

#[test]
fn files_terminals_processes_and_servers_with_namespaces() {
    files_terminals_processes_and_servers("namespaces");
}

#[test]
fn files_terminals_processes_and_servers_with_landlock() {
    files_terminals_processes_and_servers("landlock");
}

#[test]
fn the_callers_own_cargo_cc_node_and_python_build_and_run() {
    let script = r#"
        set -e
        cargo init -q --name hello --vcs none
        cargo test -q >/dev/null
        cargo run -q

        echo 'int puts(const char *); int main() { puts("c"); }' > c.c
        cc c.c -o c
        ./c

        node -e '
            const server = require("http").createServer((_, response) => response.end("node\n"));
            server.listen(0, async () => {
                const response = await fetch(`http://localhost:${server.address().port}`);
                process.stdout.write(await response.text());
                process.exit();
            });
        '
        npm init -y >/dev/null
        npm exec --call 'echo npm'

        python3 -m venv --without-pip venv
        venv/bin/python -c 'import ssl, sqlite3, mimetypes; print(mimetypes.guess_type("a.txt")[0])'
    "#;
    for mode in MODES {
        let world = World::new();
        let options = ["--env", "npm_config_update_notifier=false"];
        let mut launcher = world.shell(&world.install_tiny(), mode, &options, script);
        for name in ["PATH", "HOME", "RUSTUP_HOME"] {
            if let Some(value) = env::var_os(name) {
                launcher.env(name, value);
            }
        }
        let outcome = launcher.run();
        assert!(!outcome.stderr.contains("launcher:"), "{}", outcome.stderr);
        assert_eq!(outcome.ok(), "Hello, world!\nc\nnode\nnpm\ntext/plain\n");
    }
}

#[test]
fn a_launch_leaves_nothing_in_the_workspace() {
    for mode in MODES {
        let world = World::new();
        world
            .shell(&world.install_tiny(), mode, &[], "true")
            .run()
            .ok();
        assert_eq!(fs::read_dir(world.workspace()).unwrap().count(), 0);
        assert_eq!(world.launch_folders(), 0);
    }
}

#[test]
fn exec_passes_stdio_and_status_through() {
    for mode in MODES.into_iter().chain(["none"]) {
        let world = World::new();
        let pack = world.install_tiny();
        let input = "line\n".repeat(1 << 20);
        let outcome = world
            .shell(&pack, mode, &[], "cat; sleep 0.1; echo after >&2; exit 7")
            .run_with_input(&input);
        // `assert_eq!` would print megabytes if this failed.
        assert!(outcome.fails(7, "after").stdout == input);

        let killed = world.shell(&pack, mode, &[], "kill -USR1 $$").run();
        assert_eq!(killed.code, Some(128 + libc::SIGUSR1));

        let mut joined = world.launcher_with("2>&1");
        let script = "for i in 1 2 3; do echo $i; echo e$i >&2; done";
        joined.args(["exec", &pack, "--isolation", mode, "--", "sh", "-c", script]);
        assert_eq!(joined.run().ok(), "1\ne1\n2\ne2\n3\ne3\n");
        world
            .launcher()
            .args(["exec", &pack, "--isolation", mode, "--", "absent"])
            .run()
            .refused("cannot start absent");
    }
}

#[test]
fn from_a_terminal_the_command_gets_a_terminal_of_its_own() {
    let script = "
        trap 'echo interrupted; exit 0' INT
        stty size
        echo $TERM > /dev/stdout
        echo ready
        while :; do sleep 0.05; done
    ";
    for mode in MODES {
        let world = World::new();
        let launcher = world.shell(&world.install_tiny(), mode, &[], script);
        let mut python = world.command("python3");
        python
            .args(["-c", include_str!("scripts/terminal.py")])
            .arg(launcher.get_program())
            .args(launcher.get_args())
            .env("TERM", "vt100");
        assert_eq!(python.run().ok(), "0 True ['33', '99', 'vt100']\n");
    }
}
