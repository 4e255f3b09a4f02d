//! `--snapshot shared`: one copy of a pack for many launches, which none of them believes.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    time::Duration,
};

use acpack_format::{Store, shared, stored};
use acpack_tests::{MODES, Run, World, eventually};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

const SHARED: [&str; 2] = ["--snapshot", "shared"];
const LARGE: u64 = (3 << 20) + 5;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Prints the names, kinds and bytes of all that the agent can read in and beside the pack.
const DESCRIBE: &str = r#"cd "$ACPACK_ROOT/.." && find . | sort && cd pack && ./agent && cat large lib/* link | cksum"#;

struct Rig {
    world: World,
    address: String,
}

impl Rig {
    /// Builds a pack with a link, a file of several strides, and more folders than one worker lists.
    fn new() -> Self {
        let world = World::new();
        let mut large = vec![0; LARGE.try_into().unwrap()];
        fastrand::Rng::with_seed(1).fill(&mut large);
        world.write("source/agent", "#!/bin/sh\necho agent\n");
        world.write("source/large", large);
        world.write("source/lib/empty", "");
        world.write("source/lib/small", "small\n");
        for index in 0..70 {
            world.write(&format!("source/many/{index}/file"), "");
        }
        symlink("lib/small", world.path("source/link")).unwrap();
        let pack = |arguments: &str| {
            let mut pack = world.pack();
            pack.args(arguments.split(' '))
                .env("ACPACK_CATALOG", world.path("catalog"));
            pack.run().ok()
        };
        pack("add own --dir ../source -- agent");
        pack("build --candidate-providers=own");
        let address = Store::new(world.path("store")).addresses().unwrap()[0].to_string();
        Self { world, address }
    }

    fn folder(&self) -> PathBuf {
        shared::folder(&self.world.path("state"), self.address.parse().unwrap())
    }

    fn copy(&self) -> PathBuf {
        self.folder().join("files/pack")
    }

    /// A launch whose events go to the world's file `events`.
    fn command(&self, events: &str, options: &[&str], script: &str) -> Command {
        let mut launcher = self.world.launcher_with(&format!("3>../{events}"));
        launcher
            .args(["exec", &self.address, "--events-fd", "3"])
            .args(options)
            .args(["--", "sh", "-c", script]);
        launcher
    }

    fn shared(&self, mode: &str, script: &str) -> Command {
        self.command(
            "events",
            &["--isolation", mode, "--snapshot", "shared"],
            script,
        )
    }

    fn receipt(&self, events: &str) -> Value {
        serde_json::from_str(self.world.read(events).lines().next().unwrap()).unwrap()
    }

    fn pass_kind(&self) -> Value {
        self.receipt("events")["pass"]["kind"].clone()
    }

    fn gc(&self, options: &[&str]) -> Value {
        let mut gc = self.world.pack();
        gc.args(["gc", "--json", "--keep", &self.address]);
        gc.args(options).run().json()["snapshots"].clone()
    }
}

/// A shell in the sandbox, which runs each line that it is sent.
struct Shell {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Shell {
    fn start(rig: &Rig, mode: &str) -> Self {
        let options = ["--isolation", mode, "--snapshot", "shared"];
        let mut command = rig.command("shell-events", &options, "sh");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut shell = Self { child, output };
        assert_eq!(shell.ask("echo ready"), "ready\n");
        shell
    }

    fn ask(&mut self, line: &str) -> String {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        let mut answer = String::new();
        self.output.read_line(&mut answer).unwrap();
        answer
    }

    fn end(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

fn set_mode(path: PathBuf, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn flip(path: PathBuf, offset: u64) {
    let file = File::options().read(true).write(true).open(path).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, offset).unwrap();
    file.write_all_at(&[byte[0] ^ 1], offset).unwrap();
    file.set_modified(modified).unwrap();
}

/// Moves `path` out of the state folder, and leaves a link to it.
fn replace_with_link(path: PathBuf, copy: &Path) {
    let outside = tempfile::tempdir_in(copy.ancestors().nth(5).unwrap()).unwrap();
    let moved = outside.keep().join("moved");
    fs::rename(&path, &moved).unwrap();
    symlink(moved, path).unwrap();
}

#[test]
fn launches_in_every_mode_use_one_copy_and_each_verifies_it() {
    let rig = Rig::new();
    let mut first = rig.shared(MODES[0], DESCRIBE);
    let described = first.run().ok();
    assert_eq!(rig.pass_kind(), "copied");
    let inode = rig.copy().metadata().unwrap().ino();
    let mut ids = BTreeSet::from([rig.receipt("events")["pass"]["id"].to_string()]);
    for mode in MODES {
        assert_eq!(rig.shared(mode, DESCRIBE).run().ok(), described);
        let receipt = rig.receipt("events");
        assert_eq!(receipt["snapshot"], "shared");
        assert_eq!(receipt["pass"]["kind"], "checked");
        assert_eq!(receipt["files"], 75);
        assert!(ids.insert(receipt["pass"]["id"].to_string()));
    }
    assert_eq!(rig.copy().metadata().unwrap().ino(), inode);
    assert_eq!(rig.world.launch_folders(), 0);

    rig.command("events", &[], "true").run().ok();
    let receipt = rig.receipt("events");
    assert_eq!(receipt["snapshot"], "private");
    assert_eq!(receipt["pass"], json!({"kind": "copied", "id": null}));
}

type Damage = fn(&Path);

/// Each way to damage the copy, with a part of the warning that it gives.
#[rustfmt::skip]
const DAMAGES: [(&str, Damage); 20] = [
    ("lib/small does not match", |copy| flip(copy.join("lib/small"), 0)),
    ("large does not match", |copy| flip(copy.join("large"), (1 << 20) + 9)),
    ("large does not match", |copy| flip(copy.join("large"), LARGE - 1)),
    ("lib/empty has 1 bytes", |copy| fs::write(copy.join("lib/empty"), "x").unwrap()),
    ("lib/small has 0 bytes", |copy| fs::write(copy.join("lib/small"), "").unwrap()),
    ("lib/empty", |copy| fs::remove_file(copy.join("lib/empty")).unwrap()),
    ("lib/empty", |copy| fs::rename(copy.join("lib/empty"), copy.join("lib/other")).unwrap()),
    ("does not belong in many/69", |copy| fs::write(copy.join("many/69/extra"), "").unwrap()),
    ("does not belong in .", |copy| fs::create_dir(copy.join("extra")).unwrap()),
    ("node_modules", |copy| fs::create_dir(copy.with_file_name("node_modules")).unwrap()),
    ("agent has the mode 644", |copy| set_mode(copy.join("agent"), 0o644)),
    ("lib/small has the mode 755", |copy| set_mode(copy.join("lib/small"), 0o755)),
    ("lib/small has the mode 666", |copy| set_mode(copy.join("lib/small"), 0o666)),
    ("lib has the mode 777", |copy| set_mode(copy.join("lib"), 0o777)),
    ("cannot read", |copy| set_mode(copy.to_owned(), 0)),
    ("link leads to", |copy| {
        fs::remove_file(copy.join("link")).unwrap();
        symlink("agent", copy.join("link")).unwrap();
    }),
    ("lib/empty is not a file", |copy| {
        fs::remove_file(copy.join("lib/empty")).unwrap();
        nix::unistd::mkfifo(&copy.join("lib/empty"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    }),
    ("hard link", |copy| fs::hard_link(copy.join("agent"), copy.join("../../name")).unwrap()),
    ("cannot read lib", |copy| replace_with_link(copy.join("lib"), copy)),
    ("cannot read", |copy| replace_with_link(copy.to_owned(), copy)),
];

#[test]
fn a_changed_missing_or_extra_file_never_runs_and_the_copy_is_mended() {
    let rig = Rig::new();
    let described = rig.shared("auto", DESCRIBE).run().ok();
    for ((warning, damage), mode) in DAMAGES.iter().zip(MODES.iter().cycle()) {
        damage(&rig.copy());
        assert_eq!(
            rig.shared(mode, DESCRIBE).run().ok(),
            described,
            "{warning}"
        );
        assert_eq!(rig.pass_kind(), "mended", "{warning}");
        let events = rig.world.read("events");
        assert!(events.contains(warning), "{warning}: {events}");
    }
    rig.shared("auto", "true").run().ok();
    assert_eq!(rig.pass_kind(), "checked");
    assert_eq!(rig.world.launch_folders(), 0);
}

#[test]
fn the_folder_above_the_copy_is_opened_again_if_it_was_closed() {
    let rig = Rig::new();
    let described = rig.shared("auto", DESCRIBE).run().ok();
    for mode in MODES {
        set_mode(rig.folder().join("files"), 0);
        assert_eq!(rig.shared(mode, DESCRIBE).run().ok(), described);
    }
}

#[test]
fn nothing_runs_when_the_store_cannot_mend_the_copy() {
    let rig = Rig::new();
    rig.shared("auto", "true").run().ok();
    flip(rig.copy().join("lib/small"), 0);
    let stored = Store::new(rig.world.path("store")).folder(rig.address.parse().unwrap());
    set_mode(stored.join(stored::CONTENTS), 0o644);
    flip(stored.join(stored::CONTENTS), 100);
    for mode in MODES {
        let outcome = rig.shared(mode, "echo ran").run();
        assert_eq!(outcome.refused("pack-damaged").stdout, "");
    }
}

#[test]
fn a_running_agent_outlasts_a_mending_and_keeps_gc_away() {
    for mode in MODES {
        let rig = Rig::new();
        let mut shell = Shell::start(&rig, mode);
        fs::remove_file(rig.copy().join("lib/small")).unwrap();
        rig.shared(mode, "true").run().ok();
        assert_eq!(rig.pass_kind(), "mended");
        assert_eq!(rig.gc(&[]), json!([]));
        assert_eq!(shell.ask("cat $ACPACK_ROOT/link 2>&1"), "small\n");
        shell.end();

        assert_eq!(rig.gc(&["--dry-run"])[0]["address"], rig.address);
        assert!(rig.copy().exists());
        let foreign = rig.world.write("state/snapshots/notes/kept", "kept");
        assert!(rig.gc(&[])[0]["bytes"].as_u64().unwrap() > LARGE);
        assert!(!rig.folder().exists());
        assert!(foreign.exists());
    }
}

#[test]
fn an_agent_cannot_change_the_copy() {
    let script = r#"
        cd "$ACPACK_ROOT"
        for change in 'echo x >> agent' ': > agent' 'chmod 777 agent' 'chmod 0 ..' 'rm lib/small' 'mkdir new' \
            'mv lib other' 'mkdir ../node_modules' 'mv ../pack ../other' 'ln agent "$HOME/name"' \
            'ln agent "$OLDPWD/name"' 'cat ../../passes' 'echo x >> ../../passes'
        do
            if (eval "$change") 2>/dev/null; then echo "$change"; fi
        done
    "#;
    let rig = Rig::new();
    for mode in MODES {
        assert_eq!(rig.shared(mode, script).run().ok(), "");
        rig.shared(mode, "true").run().ok();
        assert_eq!(rig.pass_kind(), "checked");
    }
}

/// Takes each lock and lease that it can in and above the snapshot, prints how many, and keeps them.
const LOCK_ALL: &str = r#"
import fcntl, os, struct, sys
root = os.environ["ACPACK_ROOT"]
paths = [root + "/" + name for name in ["agent", "large", "lib", ".", "..", "../..", "../../passes", "../../.."]]
locks = leases = 0
for path in paths:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        continue
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    locks += 1
    if sys.platform == "linux":
        for command, argument in [(1024, fcntl.F_WRLCK), (1040, struct.pack("IHH", 0, fcntl.F_RDLCK, 0))]:
            try:
                fcntl.fcntl(descriptor, command, argument)
                leases += 1
            except OSError:
                pass
print(locks, "locks", leases, "leases", flush=True)
sys.stdin.read()
"#;

#[test]
fn an_agent_cannot_hold_up_another_launch() {
    for mode in MODES {
        let rig = Rig::new();
        rig.world.write("workspace/lock.py", LOCK_ALL);
        let mut shell = Shell::start(&rig, mode);
        let taken = shell.ask("python3 lock.py 2>&1");
        // With namespaces, the two folders above the grant may be stand-ins of the sandbox's own.
        let expected = ["5 locks 0 leases\n", "7 locks 0 leases\n"];
        assert!(expected.contains(&taken.as_str()), "{taken}");
        rig.shared(mode, DESCRIBE).run().ok();
        assert_eq!(rig.pass_kind(), "checked");
        flip(rig.copy().join("large"), 0);
        rig.shared(mode, DESCRIBE).run().ok();
        assert_eq!(rig.pass_kind(), "mended");
        shell.end();
    }
}

/// Takes the turn of a launch that is verifying the copy.
fn take_turn(rig: &Rig) -> File {
    let passes = File::open(rig.folder().join("passes")).unwrap();
    passes.lock().unwrap();
    passes
}

#[test]
fn a_launch_that_waits_for_its_turn_can_be_ended() {
    let rig = Rig::new();
    rig.shared("auto", "true").run().ok();
    let _turn = take_turn(&rig);
    fs::rename(rig.copy(), rig.world.path("gone")).unwrap();
    let options = ["--snapshot", "shared", "--session", "waiting"];
    let mut command = rig.command("events", &options, "true");
    let mut launcher = command.stderr(Stdio::null()).spawn().unwrap();
    // The home is filled once the launcher handles signals.
    eventually(TIMEOUT, "it has begun", || {
        rig.world
            .path("state/sessions/waiting/home/.config")
            .exists()
    });
    kill_process(Pid::from_child(&launcher), Signal::TERM).unwrap();
    eventually(TIMEOUT, "it has ended", || {
        launcher.try_wait().unwrap().is_some()
    });
    assert!(rig.world.read("events").contains("was ended"));
}

#[test]
fn a_burst_shares_a_pass_that_began_after_all_of_it() {
    let rig = Rig::new();
    let described = rig.shared("auto", DESCRIBE).run().ok();
    let turn = take_turn(&rig);
    flip(rig.copy().join("lib/small"), 0);
    let names: Vec<String> = (0..6).map(|index| format!("events-{index}")).collect();
    let mut children = Vec::new();
    for (index, name) in names.iter().enumerate() {
        // A launch creates its session once it has joined the queue.
        let options = ["--snapshot", "shared", "--session", &format!("s{index}")];
        let mut command = rig.command(name, &options, DESCRIBE);
        children.push(command.stdout(Stdio::piped()).spawn().unwrap());
    }
    eventually(TIMEOUT, "all have begun", || {
        let sessions = fs::read_dir(rig.world.path("state/sessions"));
        sessions.is_ok_and(|sessions| sessions.count() == names.len())
    });
    drop(turn);
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), described);
    }
    let receipts: Vec<Value> = names.iter().map(|name| rig.receipt(name)).collect();
    let count = |kind: &str| {
        let of_kind = |receipt: &&Value| receipt["pass"]["kind"] == kind;
        receipts.iter().filter(of_kind).count()
    };
    assert_eq!(count("mended"), 1);
    assert_eq!(count("joined"), names.len() - 1);
    for receipt in &receipts {
        assert_eq!(receipt["pass"]["id"], receipts[0]["pass"]["id"]);
        assert_eq!(receipt["files"], 75);
    }
}

#[test]
fn a_suspended_launcher_holds_up_no_other_for_long() {
    let rig = Rig::new();
    rig.shared("auto", "true").run().ok();
    let _turn = take_turn(&rig);
    rig.shared("auto", "true").run().ok();
    assert_eq!(rig.pass_kind(), "checked");
}

#[test]
fn launches_and_gc_can_run_at_once() {
    let rig = Rig::new();
    let described = rig.shared("auto", DESCRIBE).run().ok();
    std::thread::scope(|scope| {
        let launch_often = || {
            for _ in 0..6 {
                let mut launch = rig.world.shell(&rig.address, "auto", &SHARED, DESCRIBE);
                assert_eq!(launch.run().ok(), described);
            }
        };
        let launching = [scope.spawn(launch_often), scope.spawn(launch_often)];
        while !launching.iter().all(|thread| thread.is_finished()) {
            rig.gc(&[]);
        }
    });
}

#[test]
fn an_unconfined_launch_never_shares() {
    let rig = Rig::new();
    let outcome = rig.shared("none", "echo ran").run();
    let outcome = outcome.refused("--snapshot shared cannot be used with --isolation none");
    assert_eq!(outcome.stdout, "");

    let snapshot_of = |mode: &str, variable: Option<&str>| {
        let mut launch = rig.command("events", &["--isolation", mode], "true");
        launch.envs(variable.map(|value| ("ACPACK_SNAPSHOT", value)));
        launch.run().ok();
        rig.receipt("events")["snapshot"].clone()
    };
    assert_eq!(snapshot_of("none", Some("shared")), "private");
    assert!(!rig.folder().exists());
    assert_eq!(snapshot_of("auto", Some("shared")), "shared");

    let settings = "home/.config/acpack/settings.toml";
    rig.world.write(settings, "snapshot = 'shared'\n");
    assert_eq!(snapshot_of("none", None), "private");
    assert_eq!(snapshot_of("auto", None), "shared");
    assert_eq!(snapshot_of("auto", Some("private")), "private");
}

#[test]
fn explain_shows_the_policy_of_the_launch_and_copies_nothing() {
    let rig = Rig::new();
    let explain = |options: &[&str]| {
        let mut launcher = rig.world.launcher();
        launcher.args(["explain", &rig.address]).args(SHARED);
        launcher.args(options).run()
    };
    assert!(explain(&[]).ok().contains("Snapshot   shared"));
    let explained = explain(&["--json"]).json();
    assert_eq!(explained["policy"]["snapshot"], "shared");
    assert!(!rig.folder().exists());
    rig.shared("auto", "true").run().ok();
    assert_eq!(rig.receipt("events")["policy"], explained["digest"]);
}
