//! Hosts that allow less. `auto` falls back to another mode, and where no mode works the launcher
//! says why at once.

use std::{fs, process::Command};

use acpack_tests::{
    MODES, Run, World, binaries,
    launch::{User, is_real_root},
    own_network,
};
use libc::c_int;
use serde_json::json;

/// The launcher, on a host where `call` fails with `errno`. `scripts/restrict.py` says how to name a call.
pub fn restricted(world: &World, call: impl ToString, errno: c_int) -> Command {
    let mut python = world.command("python3");
    python.args([
        "-c",
        include_str!("scripts/restrict.py"),
        &call.to_string(),
        &errno.to_string(),
    ]);
    python.arg(binaries::folder().join("launcher"));
    python
}

#[test]
fn auto_takes_namespaces_and_falls_back_when_any_step_fails() {
    let world = World::new();
    let pack = world.install_tiny();
    let secret = world.write("home/secret", "secret");
    let chosen_mode = |mut launcher: Command| {
        launcher.args(["exec", &pack, "--explain", "--json", "--", "true"]);
        let explanation = launcher.run().json();
        explanation["policy"]["mode"].clone()
    };
    assert_eq!(chosen_mode(world.launcher()), "namespaces");
    // Docker refuses `clone`. Ubuntu 24.04 allows it, and refuses `mount`.
    for call in [
        libc::SYS_clone,
        libc::SYS_mount,
        libc::SYS_open_tree,
        libc::SYS_mount_setattr,
        libc::SYS_move_mount,
        libc::SYS_pivot_root,
        libc::SYS_umount2,
    ] {
        let launcher = || restricted(&world, call, libc::EACCES);
        assert_eq!(chosen_mode(launcher()), "landlock");

        let script = format!("echo ran; cat {}", secret.display());
        let fallen_back = launcher()
            .args(["exec", &pack, "--", "sh", "-c", &script])
            .run();
        assert_eq!(fallen_back.fails(1, "Permission denied").stdout, "ran\n");

        let insisting = launcher()
            .args(["exec", &pack, "--isolation", "namespaces", "--", "true"])
            .run();
        insisting.refused("--isolation landlock");
    }
    assert_eq!(world.launch_folders(), 0);
}

#[test]
fn a_host_that_cannot_confine_is_refused_unless_none_is_asked_for() {
    let world = World::new();
    let pack = world.install_tiny();
    for (call, errno, cause) in [
        (
            libc::SYS_landlock_create_ruleset,
            libc::ENOSYS,
            "Landlock is not available",
        ),
        (libc::SYS_landlock_create_ruleset, libc::EOPNOTSUPP, "lsm="),
        (
            libc::SYS_landlock_create_ruleset,
            libc::EPERM,
            "allow the landlock_* calls",
        ),
        (
            libc::SYS_landlock_restrict_self,
            libc::EPERM,
            "cannot apply Landlock",
        ),
        (
            libc::SYS_seccomp,
            libc::EINVAL,
            "cannot install a seccomp filter",
        ),
        (
            libc::SYS_connect,
            libc::EACCES,
            "cannot connect to the proxy's port",
        ),
        (
            libc::SYS_process_vm_readv,
            libc::EPERM,
            "from the agent's memory",
        ),
        // With errno 0, the host holds a listener of its own, on a call that nothing makes.
        (libc::SYS_acct, 0, "the kernel allows no second"),
    ] {
        let launcher = || restricted(&world, call, errno);
        let outcome = launcher()
            .args(["exec", &pack, "--", "echo", "ran"])
            .run()
            .refused(cause);
        assert_eq!(outcome.stdout, "");
        let lacks_landlock = errno == libc::ENOSYS;
        assert_eq!(outcome.stderr.contains("--isolation none"), lacks_landlock);
        assert!(!outcome.stderr.contains("WSL"));

        let doctor = launcher().arg("doctor").run().refused(cause);
        assert!(doctor.stdout.contains("reads     NOT ENFORCED"));

        let unconfined = launcher()
            .args(["exec", &pack, "--isolation", "none", "--", "echo", "ran"])
            .run();
        assert_eq!(unconfined.ok(), "ran\n");
    }
    world
        .shell(&pack, "auto", &[], "true")
        .env("ACPACK_LANDLOCK_ABI", "1")
        .run()
        .refused("Linux 5.19");
}

#[test]
fn doctor_shows_each_guarantee_and_what_to_change() {
    let world = World::new();
    let report = world.launcher().args(["doctor", "--json"]).run().json();
    assert_eq!(report["auto"]["mode"], "namespaces");
    assert!(report["workspace_refusal"].is_null());
    let guarantees = report["guarantees"].as_array().unwrap();
    assert_eq!(guarantees.len(), 9);
    assert!(guarantees.iter().all(|row| row["enforced_by"].is_string()));

    let in_docker = restricted(&world, libc::SYS_clone, libc::EPERM)
        .arg("doctor")
        .run()
        .ok();
    assert!(in_docker.contains("cannot create namespaces"));
    assert!(in_docker.contains("works, and is what auto takes"));
}

#[test]
fn a_noexec_or_full_state_folder_is_refused_with_the_cause() {
    own_network(|| {
        let world = World::new();
        let pack = world.install(
            json!({"command": "agent"}),
            &[("agent", b"#!/bin/sh\n"), ("large", &vec![1; 4 << 20])],
        );
        let state = world.path("state");
        fs::create_dir(&state).unwrap();
        for (options, modes, cause) in [
            ("noexec", &MODES[..], "noexec"),
            ("size=2m", &["landlock"], "No space left"),
            ("nr_inodes=5", &MODES, "No space left"),
            ("ro", &MODES, "Read-only file system"),
        ] {
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", options, "tmpfs"])
                .arg(&state)
                .run()
                .ok();
            for mode in modes {
                world
                    .shell(&pack, mode, &[], "true")
                    .run()
                    .refused("scratch-unusable")
                    .refused(cause)
                    .refused("--state");
                assert_eq!(world.launch_folders(), 0);
            }
            Command::new("umount").arg(&state).run().ok();
        }
    });
}

#[test]
#[ignore = "needs real root; run by .ci/run"]
fn root_is_told_which_user_owns_the_workspace() {
    assert!(
        is_real_root(),
        "this test cannot run here: it needs real root"
    );
    let world = World::new();
    let theirs = World::new();
    User::Ordinary.own(&theirs);
    for mode in ["auto", "landlock"] {
        let workspace = theirs.workspace();
        let mut launcher = world.shell(
            &world.install_tiny(),
            mode,
            &["--workspace", workspace.to_str().unwrap()],
            "true",
        );
        launcher
            .run()
            .refused("workspace-refused")
            .refused("user 65534");
    }
}
