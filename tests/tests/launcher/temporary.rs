//! `$TMPDIR`, `/tmp`, `/var/tmp` and `/dev/shm`.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    path::Path,
    process::Stdio,
};

use acpack_tests::{MODES, Run, World, launch::User};

#[test]
fn tmpdir_is_short_whatever_the_state_folder_and_is_removed_at_the_end() {
    let script = "realpath $TMPDIR $XDG_RUNTIME_DIR; touch $TMPDIR/file $XDG_RUNTIME_DIR/file";
    for mode in MODES {
        for user in User::BOTH {
            let world = World::new();
            let pack = world.install_tiny();
            user.own(&world);
            let mut launcher = user.launcher(&world);
            launcher
                .env("ACPACK_STATE", world.path(&"long".repeat(30)))
                .args([
                    "exec",
                    &pack,
                    "--isolation",
                    mode,
                    "--",
                    "sh",
                    "-ec",
                    script,
                ]);
            for folder in launcher.run().ok().lines() {
                assert!(folder.len() <= 30, "{folder}");
                assert!(!Path::new(folder).parent().unwrap().exists(), "{folder}");
            }
        }
    }
}

#[test]
fn no_grant_opens_the_temporary_folders_of_other_launches() {
    let world = World::new();
    let options = ["--allow-read", "/var/tmp"];
    let mut launcher = world.shell(&world.install_tiny(), "auto", &options, "true");
    launcher.run().refused("exposes the");
}

#[test]
fn with_namespaces_tmp_is_private_and_writable_even_above_the_workspace() {
    let script = r#"
        name=$(basename "$(dirname "$PWD")").new
        for folder in /tmp /var/tmp; do
            mkdir $folder/$name
            echo written > $folder/$name/a
            mv $folder/$name/a $folder/$name/b
            cat $folder/$name/b
        done
        if mv "$(dirname "$PWD")" /tmp/moved || touch ../beside || touch ../readable/new; then
            echo escaped
        fi
    "#;
    for abi in ["2", "6"] {
        let world = World::new();
        world.write("readable/file", "");
        let options = ["--allow-read", "../readable"];
        let mut launcher = world.shell(&world.install_tiny(), "namespaces", &options, script);
        launcher.env("ACPACK_LANDLOCK_ABI", abi);
        assert_eq!(launcher.run().ok(), "written\nwritten\n");
        assert!(!world.root().with_extension("new").exists());
    }
}

/// A name in `/dev/shm` that no other test has.
fn shared_name(world: &World) -> String {
    format!("/dev/shm/{}", world.root().file_name().unwrap().display())
}

#[test]
fn a_file_in_dev_shm_works_by_any_call() {
    let script = r#"
        echo one > $1
        cat $1
        python3 -c 'import subprocess, sys; subprocess.run(["cat", sys.argv[1]])' $1
        chmod 640 $1
        stat -L -c '%s %a' $1
        mv $1 $1.new
        test ! -e $1
        (cd /dev/shm; echo two >> ${1##*/}.new)
        cat $1.new
        rm $1.new
        test ! -e $1.new
        (set -C; echo left > $1)
        chmod 0 /proc/$$/fd/60 || true
    "#;
    for mode in MODES {
        for (user, abi) in [(User::Root, "2"), (User::Ordinary, "6")] {
            let world = World::new();
            let pack = world.install_tiny();
            let name = shared_name(&world);
            user.own(&world);
            let mut launcher = user.launcher(&world);
            launcher
                .env("ACPACK_LANDLOCK_ABI", abi)
                .args(["exec", &pack, "--isolation", mode])
                .args(["--", "sh", "-ec", script, "sh", &name]);
            assert_eq!(launcher.run().ok(), "one\none\n4 640\none\ntwo\n", "{mode}");
            assert!(fs::symlink_metadata(name).is_err());
        }
    }
}

#[test]
fn one_name_in_dev_shm_is_each_launchs_own_and_never_the_hosts() {
    let world = World::new();
    let pack = world.install_tiny();
    let name = shared_name(&world);
    let launch = |script: String| world.shell(&pack, "landlock", &[], &script);

    let mut first = launch(format!("echo first > {name}; echo ready; cat; cat {name}"));
    let first = first.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut first = first.spawn().unwrap();
    let mut output = BufReader::new(first.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();

    let second = format!("cat {name}; echo second > {name}; cat {name}; rm {name}");
    assert_eq!(launch(second).run().ok(), "second\n");
    assert!(fs::read(&name).is_err());
    assert!(fs::write(&name, "the host's").is_err());

    assert!(first.wait().unwrap().success());
    let mut rest = String::new();
    output.read_to_string(&mut rest).unwrap();
    assert_eq!(rest, "first\n");
    assert!(fs::symlink_metadata(name).is_err());
}

#[test]
#[ignore = "needs real root and overlayfs; run by .ci/run"]
fn without_namespaces_tmp_is_granted_only_in_a_container_that_holds_nothing_else() {
    // The container is the host's root under an overlay, with the world at /world and an empty /tmp.
    let container = r#"
        mkdir -p ../layers
        mount -t tmpfs tmpfs ../layers
        cd ../layers
        mkdir upper work root upper/tmp upper/world
        python3 -c 'import os; os.setxattr("upper/tmp", "trusted.overlay.opaque", b"y")'
        mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
        mount --bind .. root/world
        mount --rbind /dev root/dev
        mount -t proc proc root/proc
        cd root
        pivot_root . .
        umount -l .
        cd /world/workspace
        export HOME=/world/home ACPACK_STORE=/world/store ACPACK_STATE=/world/state
        eval "$2"
        exec /world/launcher exec "$1" --isolation landlock -- sh -c 'echo written > /tmp/a; cat /tmp/a'
    "#;
    let table = [
        ("", "written\n"),
        ("touch /tmp/hosts", ""),
        ("sleep 20 > /dev/null 2>&1 &", ""),
        ("mount -t tmpfs tmpfs /tmp", ""),
    ];
    let world = World::new();
    let pack = world.install_tiny();
    User::Root.launcher(&world);
    for (preparation, expected) in table {
        let mut unshare = world.command("unshare");
        unshare
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .args(["--mount", "--pid", "--fork"])
            .args(["sh", "-ec", container, "sh", &pack, preparation]);
        let outcome = unshare.run();
        assert_eq!(outcome.stdout, expected, "{outcome:?}");
        assert_eq!(
            outcome.stderr.contains("Permission denied"),
            expected.is_empty(),
            "{outcome:?}"
        );
    }
}
