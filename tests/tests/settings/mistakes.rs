//! What a user hears about a wrong file, and the schema that would have warned them.

use acpack_tests::Run;
use serde_json::json;

use crate::user::{SETTINGS, User};

#[test]
fn a_mistake_is_reported_with_its_line() {
    let user = User::new();
    for (second_line, message) in [
        ("allow_host = ['a.test']", "did you mean `allow-host`?"),
        ("allow-host = ['https://a.test']", "no scheme or path"),
        ("allow-host = [['a.test']]", "write a list"),
        ("allow-host = “a.test”", "retype"),
        ("read-only = 'yes'", "true or false"),
        ("isolation = 'strong'", "write one of auto, namespaces"),
        ("isolation = ['auto']", "write one value"),
        ("preset = 'rubygems'", "write one of cargo"),
        ("publish = [70000]", "65535"),
        ("session = 'work'", "only on the command line"),
        ("store = '/store'", "only on the command line"),
        ("workspace = '/src'", "[workspace.\"PATH\"]"),
        ("allow-read = ['notes']", "must begin with / or ~/"),
        (
            "allow-read = [{ path = '/a', optinal = true }]",
            "optional = true",
        ),
        ("allow-read = ['/usr', '~/absent']", "cannot be found"),
        ("env = ['A=1', 'HOME=x']", "the launcher sets it"),
        ("provider.other.offline = 1", "true or false"),
        ("[provider.'Not A Name']", "Not A Name"),
        ("[workspace.src]", "must begin with / or ~/"),
    ] {
        user.save(&format!("# Mine.\n{second_line}\n"));
        let outcome = user.shell("", "true").run();
        outcome.refused("settings.toml:2").refused(message);
    }
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    let user = User::new();
    for settings in [
        "bind = 'sk-hunter2'",
        "bind = 'KEY=hunter2'",
        "bind = hunter2",
    ] {
        user.save(settings);
        let outcome = user
            .launcher("explain", "")
            .run()
            .refused("settings.toml:1");
        assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
    }
}

#[test]
fn a_file_that_is_too_large_or_no_text_is_refused() {
    let user = User::new();
    let refused = |options, message| user.shell(options, "true").run().refused(message);
    user.save(&"#\n".repeat(600_000));
    refused("", "over the limit of 1 MiB");
    user.save(&format!("env = [{}]", "'A=1',".repeat(5000)));
    refused("", "over the limit of 4096 values");
    user.world.write(SETTINGS, b"\xff\xfe#\0");
    refused("", "is not UTF-8");
    user.world.command("mkfifo").arg("../fifo").run().ok();
    refused("--settings ../fifo", "not a regular file");
}

#[test]
fn the_schema_has_each_option_that_a_file_may_hold() {
    let user = User::new();
    let schema = user.world.launcher().arg("schema").run().json();
    let options = schema["$defs"]["options"]["properties"]
        .as_object()
        .unwrap();
    assert_eq!(options["offline"]["type"], "boolean");
    assert_eq!(
        options["publish"]["anyOf"][1]["type"],
        json!(["integer", "string"])
    );
    assert!(
        options["isolation"]["enum"]
            .as_array()
            .unwrap()
            .contains(&json!("none"))
    );
    assert!(!options.contains_key("session"));

    let manual = include_str!("../../../docs/launcher.md");
    for name in options.keys() {
        assert!(
            manual.contains(&format!("`--{name}")),
            "the manual lacks --{name}"
        );
    }
}
