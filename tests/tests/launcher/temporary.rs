//! `$TMPDIR`, `/tmp`, `/var/tmp` and `/dev/shm`.

use std::path::Path;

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
