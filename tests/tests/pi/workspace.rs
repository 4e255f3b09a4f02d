//! The user's own set-up, and a workspace with files that Pi must leave alone.

use serde_json::json;

use crate::rig::Rig;

const EXTENSION: &str =
    "import fs from 'node:fs'; fs.writeFileSync('loaded', ''); export default () => {};";

fn skill(name: &str) -> String {
    format!("---\nname: {name}\ndescription: The {name} skill.\n---\nText.\n")
}

/// Writes the files, and returns the options that give Pi the user's.
pub fn set_up(rig: &Rig) -> [String; 3] {
    let settings = json!({
        "extensions": ["extensions/a.js"],
        "sessionDir": "loaded",
        "quietStartup": false,
    });
    for (path, content) in [
        ("AGENTS.md", "The project's notes."),
        (".pi/extensions/a.js", EXTENSION),
        (".pi/skills/planted/SKILL.md", &skill("planted")),
        (".agents/skills/planted-too/SKILL.md", &skill("planted-too")),
        (".pi/commands/mine.md", "A planted command."),
        (".pi/SYSTEM.md", "A planted system prompt."),
        (".pi/APPEND_SYSTEM.md", "A planted addition."),
        (".pi/settings.json", &settings.to_string()),
    ] {
        rig.world.write(&format!("workspace/{path}"), content);
    }
    let assign = |name: &str| {
        let path = format!("my skills/{name}/SKILL.md");
        let file = rig.world.write(&path, skill(name));
        format!("--skill={}", file.parent().unwrap().display())
    };
    let instructions = rig.world.write("mine.md", "Answer in Welsh.");
    [
        assign("first"),
        assign("second"),
        format!("--instructions={}", instructions.display()),
    ]
}

/// Checks what Pi loaded, after a turn.
pub fn assert_loaded(rig: &Rig) {
    let request = rig.model.conversation()[0].body.to_string();
    for text in [
        "Answer in Welsh.",
        "openrouter.ai",
        "The first skill.",
        "The second skill.",
        "The project's notes.",
    ] {
        assert!(request.contains(text), "{text}: {request}");
    }
    assert!(!request.contains("planted"), "{request}");
    assert!(!rig.exists("loaded"));
    assert!(rig.exists(".pi/commands/mine.md"));
}
