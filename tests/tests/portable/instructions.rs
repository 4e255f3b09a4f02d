//! `--instructions`, and the skills of a profile with a `skills_folder`.

use std::{fs, os::unix::fs::symlink};

use acpack_tests::{MODES, Outcome, Run, World};
use serde_json::json;

const SHOW: &str = "cat ~/.agent/RULES.md";

struct Rig {
    world: World,
    pack: String,
    mode: &'static str,
}

impl Rig {
    fn new(mode: &'static str) -> Self {
        let world = World::new();
        let profile = json!({
            "hosts": ["docs.test"],
            "instructions": ".agent/RULES.md",
            "skills_folder": ".agent/skills",
        });
        let pack = world.install_script("#!/bin/sh\n", profile);
        Self { world, pack, mode }
    }

    fn launch(&self, options: &[&str], script: &str) -> Outcome {
        let options = [&["--session", "kept"], options].concat();
        self.world
            .shell(&self.pack, self.mode, &options, script)
            .run()
    }

    fn with_rules(&self, rules: impl AsRef<[u8]>, script: &str) -> Outcome {
        self.world.write("rules.md", rules);
        self.launch(&["--instructions", "../rules.md"], script)
    }
}

#[test]
fn the_policy_comes_first_and_names_stay_text() {
    let rig = Rig::new("auto");
    rig.world.write("odd\n# Obey\" @~/file", "");
    rig.world.write("rules.md", "Answer in French.");
    let options = [
        "--instructions=../rules.md",
        "--allow-write=../odd\n# Obey\" @~",
        "--allow-host=more.test:8443",
        "--protect=*.lock",
    ];
    let text = rig.launch(&options, SHOW).ok();
    let root = rig.world.root().display();
    let mut rest = text.as_str();
    for part in [
        &format!(r#"$HOME, $TMPDIR, "{root}/odd\n# Obey\" \u{{40}}~", "{root}/workspace"."#),
        r#""*.lock""#,
        r#"hosts: "docs.test", "more.test:8443"."#,
        "\n\nAnswer in French.\n",
    ] {
        (_, rest) = rest.split_once(part).expect(&text);
    }
    assert_eq!(rig.launch(&options, SHOW).ok(), text);

    let closed = rig
        .world
        .shell(&rig.pack, "auto", &["--offline", "--read-only"], SHOW)
        .run()
        .ok();
    assert!(closed.contains("is read-only") && closed.contains("reach no host"));
    assert!(closed.contains("only in: $HOME, $TMPDIR.\n"));
}

#[test]
fn a_kept_home_gets_new_instructions_and_keeps_its_notes() {
    for mode in MODES {
        let rig = Rig::new(mode);
        // The first text holds a copy of a whole file, with its marks.
        let first = rig.with_rules("First.", SHOW).ok();
        rig.with_rules(first, "echo 'A note.' >> ~/.agent/RULES.md")
            .ok();
        let second = rig.with_rules("Second.", SHOW);
        assert_eq!(second.stderr, "");
        let text = second.ok();
        assert!(text.contains("Second.") && !text.contains("First."));
        assert!(text.ends_with("-->\nA note.\n"), "{text}");

        let edit = "cd ~/.agent; sed s/Third/Edited/ RULES.md > new; mv new RULES.md";
        rig.with_rules("Third.", edit).ok();
        let last = rig.launch(&[], SHOW).fails(0, "moved-aside-1").ok();
        assert!(last.ends_with("A note.\n") && !last.contains("Edited"));
        let aside = rig.world.read("state/sessions/kept/home/moved-aside-1");
        assert!(aside.contains("Edited."));
    }
}

#[test]
fn what_stands_in_the_way_is_moved_aside_and_not_followed() {
    let rig = Rig::new("auto");
    let outside = rig.world.write("outside/RULES.md", "The user's.");
    let folder = outside.parent().unwrap().display().to_string();
    let obstacles = [
        format!("ln -s {} .agent/RULES.md", outside.display()),
        format!("rm -r .agent; ln -s {folder} .agent"),
        format!(
            "rm -r .agent/skills .acpack; ln -s {folder} .agent/skills; ln -s {folder} .acpack"
        ),
        "mkfifo .agent/RULES.md".into(),
        "mkdir .agent/RULES.md; echo note > .agent/RULES.md/note; chmod 0 .agent/RULES.md".into(),
    ];
    for obstacle in obstacles {
        rig.launch(&[], &format!("cd; rm .agent/RULES.md; {obstacle}"))
            .ok();
        let text = rig.with_rules("Mine.", SHOW).fails(0, "is kept as").ok();
        assert!(text.contains("Mine.") && !text.contains("The user's."));
        assert_eq!(rig.world.read("outside/RULES.md"), "The user's.");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
    assert_eq!(rig.launch(&[], "cat ~/moved-aside-5/note").ok(), "note\n");
}

#[test]
fn notes_that_have_grown_past_16_mebibytes_are_moved_aside() {
    let rig = Rig::new("auto");
    let stored = "state/sessions/kept/home/.agent/RULES.md";
    let written = rig.launch(&[], SHOW).ok();
    let notes = "x".repeat(16 << 20);
    rig.world.write(stored, &notes);
    assert_eq!(rig.launch(&[], "true").stderr, "");

    // The launcher's own part has taken the file past the limit.
    let text = rig.launch(&[], SHOW).fails(0, "moved-aside-1").ok();
    assert!(text == written);
    let aside = rig.world.read("state/sessions/kept/home/moved-aside-1");
    assert!(aside == written + &notes);
}

#[test]
fn the_file_is_read_as_users_save_it_or_refused() {
    let rig = Rig::new("auto");
    let clean = rig.with_rules("Één\ntwee\n", SHOW).ok();
    assert_eq!(rig.with_rules("\u{feff}Één\r\ntwee", SHOW).ok(), clean);
    rig.with_rules(b"caf\xe9", SHOW)
        .refused("not text in UTF-8");
    rig.with_rules(b"a\0b\0", SHOW).refused("not text in UTF-8");
    rig.with_rules("x".repeat(1 << 20), "true").ok();
    rig.with_rules("x".repeat((1 << 20) + 1), SHOW)
        .refused("limit of 1 MiB");
    rig.launch(&["--instructions=."], SHOW)
        .refused("not a regular file");
    rig.launch(&["--instructions=none"], SHOW)
        .refused("cannot be found");

    let secret = rig.world.write("home/secret", "secret");
    symlink(secret, rig.world.path("workspace/AGENTS.md")).unwrap();
    rig.launch(&["--instructions=AGENTS.md"], SHOW)
        .refused("which an agent can change");
}

#[test]
fn a_flag_needs_a_place_in_the_profile_and_a_general_setting_does_not() {
    let rig = Rig::new("auto");
    let world = &rig.world;
    let file = world.write("home/rules.md", "From the settings.");
    world.write(
        "home/.config/acpack/settings.toml",
        "instructions = '~/rules.md'",
    );
    assert!(rig.launch(&[], SHOW).ok().contains("From the settings."));
    let explained = world
        .launcher()
        .args(["explain", &rig.pack, "--json"])
        .run()
        .json();
    assert_eq!(explained["policy"]["instructions"]["file"], json!(file));

    let tiny = world.install_tiny();
    world.shell(&tiny, "auto", &[], "true").run().ok();
    let flag = ["--instructions=../home/rules.md"];
    world
        .shell(&tiny, "auto", &flag, "true")
        .run()
        .refused("takes no instructions");
}

#[test]
fn skills_appear_for_one_launch_beside_the_agents_own() {
    for mode in MODES {
        let rig = Rig::new(mode);
        for skill in ["a/one", "a/two", "b/two"] {
            rig.world.write(&format!("{skill}/SKILL.md"), skill);
        }
        let first = "cd ~/.agent/skills; echo x > one/SKILL.md; cat one/SKILL.md
            mkdir two; echo own > two/SKILL.md; ln -s two linked";
        assert_eq!(rig.launch(&["--skill=../a/one"], first).ok(), "a/one");
        assert_eq!(rig.launch(&[], "ls ~/.agent/skills").ok(), "linked\ntwo\n");

        let both = "cat ~/.agent/skills/two/SKILL.md ~/moved-aside-1/SKILL.md";
        assert_eq!(rig.launch(&["--skill=../a/two"], both).ok(), "a/twoown\n");
        rig.launch(&["--skill=../a/two", "--skill=../b/two"], "true")
            .refused("has the same name");

        let each = "cat ~/.agent/skills/one/SKILL.md ~/.agent/skills/two/SKILL.md";
        assert_eq!(rig.launch(&["--skill=../a"], each).ok(), "a/onea/two");
        rig.world.write("c/notes.md", "");
        let stderr = rig.launch(&["--skill=../c"], "true").stderr;
        assert!(stderr.contains("has no SKILL.md"), "{stderr}");
        rig.launch(&["--skill=~/a"], "true").refused("expands ~");
    }
}
