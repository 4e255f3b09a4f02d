//! Loads the confinement table. Its rows are in `scripts/actions.py`, which says how to add one.

use acpack_tests::{Run, World, launch::User};

/// The script that lists and runs the rows, from the workspace.
pub const RUNNER: &str = "act.py";

const SCRIPTS: [(&str, &str); 4] = [
    (RUNNER, include_str!("scripts/act.py")),
    ("actions.py", include_str!("scripts/actions.py")),
    ("helpers.py", include_str!("scripts/helpers.py")),
    ("linux.py", include_str!("scripts/linux.py")),
];

/// One row of the table.
pub struct Action {
    /// The name of its Python function, which says what it tries.
    pub name: String,
    /// The kind of target that it is aimed at.
    pub kind: String,
}

/// Copies the scripts to the workspace, and returns the rows that `user` can do unconfined.
pub fn install(world: &World, user: User) -> Vec<Action> {
    for (name, source) in SCRIPTS {
        world.write(&format!("workspace/{name}"), source);
    }
    let rows = world.command("python3").args([RUNNER, "list"]).run().json();
    let mut actions = Vec::new();
    for row in rows.as_array().unwrap() {
        if row["needs_root"] == true && user != User::Root {
            continue;
        }
        actions.push(Action {
            name: row["name"].as_str().unwrap().to_owned(),
            kind: row["kind"].as_str().unwrap().to_owned(),
        });
    }
    assert!(!actions.is_empty(), "the table has no rows");
    actions
}
