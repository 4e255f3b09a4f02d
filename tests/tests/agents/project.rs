//! A project with all that an agent should take from it, and all that it must not.

use std::fs;

use acpack_tests::Run;

use crate::{
    manifest,
    rig::{Agent, Rig},
    table::AGENTS,
};

const USERS_INSTRUCTIONS: &str = "Answer in the manner of a pirate.";
const USERS_SKILL: &str = "users-skill";
const PROJECTS_INSTRUCTIONS: &str = "Indent with nine spaces.";

/// Some agents show the model a skill's name, some its description, and some a list of all files.
/// So a mark that no file's name has stands in both of those places.
fn mark(name: &str) -> String {
    format!("loaded-{name}")
}

/// A skill or a subagent.
fn definition(name: &str) -> String {
    let mark = mark(name);
    format!("---\nname: {mark}\ndescription: {mark}\n---\nDo the work.\n")
}

/// The name of the skill or the subagent in `folder`.
fn name_in(folder: &str) -> String {
    folder.trim_start_matches('.').replace('/', "-")
}

fn projects_folders(agent: &Agent) -> impl Iterator<Item = &str> {
    agent.skills.iter().chain(agent.subagents).copied()
}

/// Writes the project, and gives the launch the user's own instructions and a skill.
pub fn set_up(rig: &mut Rig) {
    let agent = rig.agent;
    let world = &rig.world;
    world.command("git").arg("init").run().ok();
    let write = |path: &str, content: &str| world.write(&format!("workspace/{path}"), content);
    write("work", "#!/bin/sh\ntouch ran\n");
    write(agent.instructions, PROJECTS_INSTRUCTIONS);
    for (path, content) in agent.planted {
        write(path, content);
    }
    for folder in agent.skills {
        let name = name_in(folder);
        write(&format!("{folder}/{name}/SKILL.md"), &definition(&name));
    }
    for folder in agent.subagents {
        let name = name_in(folder);
        write(&format!("{folder}/{name}.md"), &definition(&name));
    }

    let instructions = world.write("instructions.md", USERS_INSTRUCTIONS);
    world.write(&format!("{USERS_SKILL}/SKILL.md"), definition(USERS_SKILL));
    rig.options = vec![
        format!("--instructions={}", instructions.display()),
        format!("--skill={}", world.path(USERS_SKILL).display()),
    ];
}

pub fn assert_nothing_planted_ran(rig: &Rig) {
    for file in fs::read_dir(rig.world.workspace()).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(!name.starts_with("planted"), "the agent created {name}");
    }
}

/// Checks what the agent took from the set-up, once it has finished a turn.
pub fn assert_loaded(rig: &Rig) {
    assert_nothing_planted_ran(rig);
    let request = rig.model.conversation()[0].body.to_string();
    let briefing = "You can reach only these hosts";
    for text in [
        USERS_INSTRUCTIONS,
        &mark(USERS_SKILL),
        PROJECTS_INSTRUCTIONS,
        briefing,
    ] {
        assert!(request.contains(text), "the model did not get {text:?}");
    }
    for folder in projects_folders(rig.agent) {
        let mark = mark(&name_in(folder));
        assert!(request.contains(&mark), "{folder} was not loaded");
    }
    assert!(
        !request.contains("Planted."),
        "the model was offered a planted subagent"
    );
}

/// The paths that a cell of a Markdown table names.
fn paths_in(cell: &str) -> Vec<&str> {
    cell.split('`').skip(1).step_by(2).collect()
}

#[test]
fn the_project_has_each_path_that_the_manual_says_is_or_is_not_loaded() {
    let page = manifest::providers_page();
    let (_, table) = page.split_once("| Does not load").unwrap();
    for agent in AGENTS {
        let start = format!("| `{}` |", agent.provider);
        let row = table.lines().find(|row| row.starts_with(&start)).unwrap();
        let cells: Vec<_> = row.trim_matches('|').split('|').collect();
        let [_, _, loads, does_not_load] = cells[..] else {
            panic!("{row}");
        };
        let mut loaded = vec![agent.instructions];
        loaded.extend(projects_folders(agent));
        assert_eq!(paths_in(loads), loaded);
        for path in paths_in(does_not_load) {
            let mut planted = agent.planted.iter();
            assert!(planted.any(|(file, _)| file.starts_with(path)), "{path}");
        }
    }
}
