//! `--cache`, and the commands that manage caches.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use acpack_tests::{MODES, Run, World};

#[test]
fn a_cache_outlasts_the_launch_and_is_open_only_to_launches_that_name_it() {
    for mode in MODES {
        let world = World::new();
        let pack = world.install_tiny();
        let launch =
            |options: &[&str], script: &str| world.shell(&pack, mode, options, script).run();
        let secret = world.write("home/secret", "secret");
        let first = format!(
            "cd $XDG_CACHE_HOME; pwd; echo kept > file; ln -s {} npm
            mv $PWD $PWD.old; chmod 0 .",
            secret.display()
        );
        let path = launch(&["--cache", "one"], &first).ok();

        let second = "cd $XDG_CACHE_HOME; pwd; cat file $npm_config_cache";
        assert_eq!(
            launch(&["--cache", "one"], second).stdout,
            format!("{path}kept\n")
        );
        let read = format!("cat {}/file", path.trim_end());
        assert_eq!(launch(&["--cache", "two"], &read).stdout, "");
        assert_eq!(launch(&[], &read).stdout, "");
        launch(&["--cache", "../run"], "true").refused("names no cache");
    }
}

#[test]
fn a_cache_is_shared_while_in_use_and_removed_only_afterwards() {
    let world = World::new();
    let pack = world.install_tiny();
    let launch = |script| world.shell(&pack, "auto", &["--cache", "one"], script);
    let caches = |arguments: &[&str]| world.launcher().arg("caches").args(arguments).run();

    let mut first = launch("echo kept > $XDG_CACHE_HOME/file; echo ready; cat");
    let mut first = first
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(first.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    assert_eq!(launch("cat $XDG_CACHE_HOME/file").run().ok(), "kept\n");
    assert_eq!(caches(&["list", "--json"]).json()[0]["in_use"], true);
    caches(&["remove", "one"]).refused("cache-in-use");
    assert!(first.wait().unwrap().success());

    caches(&["remove", "one"]).ok();
    caches(&["remove", "one"]).refused("cache-unknown");
    assert_eq!(launch("ls $XDG_CACHE_HOME").run().ok(), "");
}
