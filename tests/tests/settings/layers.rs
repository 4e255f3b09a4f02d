//! How the file's tables, the presets and the command line combine.

use acpack_tests::Run;
use serde_json::json;

use crate::user::{SETTINGS, User};

#[test]
fn a_file_gives_the_policy_that_its_flags_would() {
    let user = User::new();
    let notes = user.world.write("home/notes/todo", "milk");
    let flags = format!(
        "--read-only --allow-host a.test --allow-host b.test:22 --env A=1 --preset npm --allow-read {}",
        notes.parent().unwrap().display()
    );
    let by_flags = user.explain(&flags)["digest"].clone();
    let by_default = user.explain("")["digest"].clone();
    user.save(
        "\u{feff}read-only = true\r\nallow-host = ['a.test', 'b.test:22']\r\nenv = 'A=1'\r\npreset = ['npm']\r\n\
         allow-read = ['~/notes', { path = '~/absent', optional = true }]\r\n",
    );
    assert_eq!(user.explain("")["digest"], by_flags);
    assert_eq!(user.explain("--no-settings")["digest"], by_default);
    let script = format!("cat {}; echo $A; ! touch new", notes.display());
    assert_eq!(user.shell("", &script).run().ok(), "milk1\n");
}

#[test]
fn the_file_is_the_named_one_or_else_the_one_in_the_config_folder() {
    let user = User::new();
    user.save("env = ['FROM=home']");
    user.world
        .write("xdg/acpack/settings.toml", "env = ['FROM=xdg']");
    user.world.write("named.toml", "env = ['FROM=named']");
    let from = |options: &str| {
        let mut shell = user.shell(options, "echo $FROM");
        shell.env("XDG_CONFIG_HOME", user.world.path("xdg")).run()
    };
    assert_eq!(from("").ok(), "xdg\n");
    assert_eq!(from("--settings ../named.toml").ok(), "named\n");
    from("--settings ../absent.toml").refused("cannot read ../absent.toml");
}

#[test]
fn lists_add_up_and_the_most_particular_value_wins() {
    let user = User::new();
    user.save(
        "allow-host = ['all.test']
         env = ['A=all', 'B=all', 'C=all', 'D=all', 'E=all']
         read-only = true
         [workspace.'$ROOT/workspace']
         env = ['D=inner', 'E=inner']
         read-only = false
         [workspace.'$ROOT']
         env = ['C=outer', 'D=outer']
         allow-host = ['outer.test']
         [workspace.'$ROOT/work']
         allow-host = ['elsewhere.test']
         [provider.test]
         env = ['B=provider', 'C=provider']
         [provider.other]
         allow-host = ['other.test']",
    );
    let printed = user
        .shell("--env E=flag", "touch new && echo $A $B $C $D $E")
        .run()
        .ok();
    assert_eq!(printed, "all provider outer inner flag\n");
    let hosts = |options| user.explain(options)["policy"]["network"]["named"].clone();
    assert_eq!(
        hosts("--allow-host flag.test"),
        json!(["all.test", "flag.test", "outer.test"])
    );
    assert_eq!(
        hosts("--unset allow-host --allow-host flag.test"),
        json!(["flag.test"])
    );
}

#[test]
fn a_later_restriction_wins_but_an_earlier_one_must_be_lifted_by_name() {
    let user = User::new();
    user.save("preset = 'npm'");
    let network = |options| user.explain(options)["policy"]["network"].clone();
    assert_eq!(network("--offline")["offline"], true);
    assert_eq!(network("--unset preset")["named"], json!([]));
    user.launcher("explain", "--offline --preset go")
        .run()
        .refused("from preset go");

    user.save("\noffline = true");
    user.launcher("explain", "--allow-host a.test")
        .run()
        .refused("settings.toml:2; remove one, or lift an earlier layer's with --unset offline");
    assert_eq!(
        network("--unset offline --allow-host a.test")["named"],
        json!(["a.test"])
    );
    user.launcher("explain", "--unset ofline")
        .run()
        .refused("did you mean `offline`?");
}

#[test]
fn one_file_serves_each_command_and_provider() {
    let user = User::new();
    user.save("ask = true\nbind = ['KEY', 'OTHER_KEY']\nskill = ['~']");
    let key = || user.shell("", "echo $KEY");
    assert_eq!(key().run().ok(), "\n");
    assert!(
        key()
            .env("KEY", "0123456789abcdef")
            .run()
            .ok()
            .starts_with("acpack")
    );
    user.launcher("run", "--unset ask")
        .run()
        .refused("this agent needs KEY");
    let explained = user.launcher("exec", "--explain").run().ok();
    assert_eq!(explained.matches("(not used: ").count(), 4, "{explained}");

    user.save("[provider.test]\nbind = 'OTHER_KEY'");
    key()
        .run()
        .refused("credential-undeclared")
        .refused("settings.toml:2");
}

#[test]
fn explaining_names_the_source_of_each_rule() {
    let user = User::new();
    user.save(
        "allow-host = [\n'a.test',\n'b.test',\n]\npreset = 'go'\nenv = 'A=1'\n[provider.tset]",
    );
    let file = user.world.path(SETTINGS).display().to_string();
    let explained = user.launcher("explain", "--env A=2").run().ok();
    for line in [
        "allow-host docs.test, from the profile\n".to_owned(),
        format!("allow-host b.test, from {file}:3\n"),
        format!("allow-host sum.golang.org, from preset go ({file}:5)\n"),
        format!("provider tset, from {file}:7 (not used: this pack's provider is test)\n"),
        "env A=2, from the command line\n".to_owned(),
        format!("env A=1, from {file}:6 (not used: the command line overrides it)\n"),
    ] {
        assert!(explained.contains(&line), "{line}{explained}");
    }
    let source = json!({ "kind": "file", "path": file, "line": 2 });
    let rule = json!({ "option": "allow-host", "value": "a.test", "source": source });
    assert!(
        user.explain("")["sources"]
            .as_array()
            .unwrap()
            .contains(&rule)
    );
}

#[test]
fn a_probe_takes_none_of_the_users_settings() {
    let user = User::new();
    user.save("not TOML");
    let probe = user.world.pack().args(["probe", &user.pack]).run();
    let said = probe.stdout + &probe.stderr;
    assert!(
        said.contains("agent-exited") && !said.contains("settings"),
        "{said}"
    );
}
