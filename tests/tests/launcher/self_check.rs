//! What the launcher tries from inside the sandbox before the agent starts, and hosts whose mounts differ.

use std::{
    fs::{self, File, FileTimes},
    os::unix::fs::MetadataExt,
    process::Command,
    time::SystemTime,
};

use acpack_tests::{
    MODES, Outcome, Run, World, binaries,
    launch::{User, is_real_root},
    own_network,
};

const NOT_TAKEN: &str = "cannot be read under the Landlock rule that grants it";

/// Runs `script`, in which `$0` is the launcher and `$1` a folder with `file`, on the file system of
/// `scripts/shared_folder.py`.
fn on_shared_folder(world: &World, manner: &str, script: &str) -> Outcome {
    let shared = world.path("shared");
    fs::create_dir_all(&shared).unwrap();
    world
        .command("python3")
        .args(["-c", include_str!("scripts/shared_folder.py"), manner])
        .arg(&shared)
        .args(["sh", "-c", script])
        .arg(binaries::folder().join("launcher"))
        .arg(shared.join("project"))
        .run()
}

#[test]
#[ignore = "needs real root and /dev/fuse; run by .ci/run"]
fn a_folder_on_which_landlocks_rules_do_not_take_is_refused() {
    assert!(
        is_real_root(),
        "this test cannot run here: it needs real root"
    );
    own_network(|| {
        let world = World::new();
        let pack = world.install_tiny();
        let read = |manner, mode, option| {
            let script = format!("$0 exec {pack} --isolation {mode} {option} $1 -- cat $1/file");
            on_shared_folder(&world, manner, &script)
        };
        for manner in ["forgetful", "stacked"] {
            let unconfined = on_shared_folder(&world, manner, "cat $1/file");
            assert_eq!(unconfined.ok(), "content\n");
        }
        for mode in MODES {
            assert_eq!(read("sound", mode, "--workspace").ok(), "content\n");
            read("stacked", mode, "--workspace")
                .refused("workspace-refused")
                .refused(NOT_TAKEN);
        }
        read("forgetful", "landlock", "--workspace")
            .refused("workspace-refused")
            .refused(NOT_TAKEN);
        read("forgetful", "landlock", "--allow-read")
            .refused("grant-refused: --allow-read")
            .refused(NOT_TAKEN);

        let doctor = on_shared_folder(&world, "stacked", "cd $1; $0 doctor").ok();
        assert!(doctor.contains("works, and is what auto takes"), "{doctor}");
        assert!(doctor.contains(NOT_TAKEN), "{doctor}");
    });
}

#[test]
fn the_check_leaves_the_workspace_as_it_was() {
    let world = World::new();
    let pack = world.install_tiny();
    let paths = [world.write("workspace/file", "text"), world.workspace()];
    let times = || {
        paths.each_ref().map(|path| {
            let status = fs::metadata(path).unwrap();
            [status.atime(), status.ctime(), status.ctime_nsec()]
        })
    };
    for path in &paths {
        let long_ago = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
        File::open(path).unwrap().set_times(long_ago).unwrap();
    }
    let before = times();
    for mode in MODES {
        world.shell(&pack, mode, &[], "true").run().ok();
    }
    let after = times();
    assert_eq!(after[0], before[0]);
    // Planning lists the folder, which may set its access time.
    assert_eq!(after[1][1..], before[1][1..]);
}

#[test]
fn a_host_without_loopback_is_refused_in_the_mode_that_needs_it() {
    own_network(|| {
        let world = World::new();
        let pack = world.install_tiny();
        let mut ip = Command::new("ip");
        ip.args(["link", "set", "lo", "down"]).run().ok();
        world
            .shell(&pack, "landlock", &[], "true")
            .run()
            .refused("isolation-unavailable")
            .refused("on loopback");
        world.shell(&pack, "auto", &[], "true").run().ok();
    });
}

#[test]
#[ignore = "needs real root; run by .ci/run"]
fn both_modes_work_whatever_the_options_of_proc() {
    assert!(
        is_real_root(),
        "this test cannot run here: it needs real root"
    );
    let world = World::new();
    let pack = world.install_tiny();
    for options in [
        "noatime",
        "strictatime",
        "nodiratime",
        "noatime,nodiratime",
        "nosuid,nodev,noexec",
        "hidepid=invisible",
        "subset=pid",
    ] {
        for mode in MODES {
            // A /proc that is merely covered would still let the kernel allow a new one like it.
            let script = format!(
                "mount -t proc -o {options} proc ../home && umount -l /proc && mount --move ../home /proc && \
                 exec $0 exec {pack} --isolation {mode} -- sh -c 'echo ran >file; cat file'"
            );
            let printed = world
                .command("unshare")
                .args(["--mount", "sh", "-c", &script])
                .arg(binaries::folder().join("launcher"))
                .run()
                .ok();
            assert_eq!(printed, "ran\n");
        }
    }
}

#[test]
fn no_folder_or_file_on_a_local_file_system_is_refused() {
    const FOLDERS: &str = r#"
        mkdir empty read-only unreadable fifo dangling many long-names unlisted
        echo text >read-only/file && chmod 555 read-only
        echo text >unreadable/file && chmod 0 unreadable/file
        mkfifo fifo/file
        ln -s nowhere dangling/file
        (cd many && seq 500 | xargs touch)
        for number in 1 2 3 4 5; do touch "long-names/$(printf %0255d $number)"; done
        chmod 311 unlisted"#;
    let world = World::new();
    let pack = world.install_tiny();
    let user = User::Ordinary;
    user.own(&world);
    user.command(&world, "sh").args(["-ec", FOLDERS]).run().ok();
    for mode in MODES {
        for options in [
            "--workspace empty --allow-read unreadable/file --allow-read fifo/file --allow-write unlisted",
            "--workspace read-only --read-only",
            "--workspace unreadable",
            "--workspace fifo",
            "--workspace dangling",
            "--workspace many",
            "--workspace long-names",
        ] {
            user.launcher(&world)
                .args(["exec", &pack, "--isolation", mode])
                .args(options.split(' '))
                .args(["--", "true"])
                .run()
                .ok();
        }
    }
}
