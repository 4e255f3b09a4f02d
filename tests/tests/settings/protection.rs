//! No agent can choose the settings of a later launch.

use std::{fs, os::unix::fs::symlink};

use acpack_tests::Run;

use crate::user::User;

const REFUSAL: &str = "would let the agent change the settings file";

#[test]
fn no_grant_covers_the_file_or_the_place_where_it_would_be() {
    let user = User::new();
    let launch = |options| user.shell(options, "true");
    user.world.write("home/.config/other/file", "");
    launch("--allow-write ../home/.config")
        .run()
        .refused(REFUSAL);
    launch("--allow-write ../home/.config/other").run().ok();

    user.save("");
    launch("--allow-read ../home/.config").run().ok();
    for options in [
        "--allow-write ../home/.config/acpack/settings.toml",
        "--no-settings --agent-home ../home/.config/acpack",
        "--read-only --workspace ../home/.config",
    ] {
        launch(options).run().refused(REFUSAL);
    }
    let mut with_other_folder = launch("--allow-write ../home/.config");
    with_other_folder.env("XDG_CONFIG_HOME", user.world.path("xdg"));
    with_other_folder.run().refused(REFUSAL);

    user.world.write("workspace/own.toml", "");
    launch("--settings own.toml").run().refused(REFUSAL);
}

#[test]
fn no_grant_covers_a_link_on_the_way_or_where_one_leads() {
    for links in [
        &[("home/.config", "../workspace")][..],
        &[("home/.config", "../workspace/absent/deeper")],
        &[
            ("home/.config", "../workspace/hop"),
            ("workspace/hop", "../elsewhere"),
        ],
    ] {
        let user = User::new();
        for (link, target) in links {
            symlink(target, user.world.path(link)).unwrap();
        }
        user.shell("", "true").run().refused(REFUSAL);
    }
}

#[test]
fn a_link_does_not_draw_another_folders_table_to_the_workspace() {
    let user = User::new();
    user.save("[workspace.'$ROOT/workspace/trusted']\nallow-host = 'a.test'");
    user.shell("", "ln -s . trusted").run().ok();
    user.shell("", "true").run().refused("write its own path");
    fs::remove_file(user.world.path("workspace/trusted")).unwrap();
    user.shell("", "true").run().ok();
}

#[test]
fn settings_behind_a_broken_link_are_not_taken_for_none() {
    let user = User::new();
    user.save("read-only = true");
    let file = user.world.path("home/.config/acpack/settings.toml");
    fs::remove_file(&file).unwrap();
    symlink("moved.toml", file).unwrap();
    user.shell("", "true").run().refused("settings-invalid");
}
