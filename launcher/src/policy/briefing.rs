//! The policy in a few lines for the model, so that it wastes no turn on what is denied.
//!
//! The lines hold no name that is random, so that a provider's cache of the prompt outlasts the launch.

use std::fmt::Display;

use acpack_format::printable;

use super::{
    grant::{Access, Origin},
    mode::Mode,
    whole::Policy,
};

/// A longer list is cut short, since the model pays for each line in each request.
const MAX_LISTED: usize = 40;

pub fn briefing(policy: &Policy) -> String {
    let mut lines = Vec::new();
    if policy.sandbox.mode != Mode::None {
        describe_files(policy, &mut lines);
    }
    describe_network(policy, &mut lines);
    let mut text = "# Your sandbox\n\n".to_owned();
    for line in lines {
        text += &format!("- {line}\n");
    }
    text + "- Trying again does not lift a denial. If you need more, tell the user what and why.\n"
}

fn describe_files(policy: &Policy, lines: &mut Vec<String>) {
    let sandbox = &policy.sandbox;
    if sandbox.read_only {
        let workspace = quoted(sandbox.workspace.display());
        lines.push(format!("The workspace {workspace} is read-only."));
    }
    let mut writable = vec!["$HOME".to_owned(), "$TMPDIR".to_owned()];
    for grant in &sandbox.grants {
        if grant.access == Access::Write && grant.origin != Origin::Private {
            writable.push(quoted(grant.path.display()));
        }
    }
    lines.push(format!("You can write only in: {}.", list(writable)));
    let patterns = &sandbox.protection.patterns;
    if !patterns.is_empty() {
        let patterns = list(patterns.iter().map(quoted).collect());
        lines.push(format!(
            "In the workspace, you cannot change what these .gitignore patterns match: {patterns}."
        ));
    }
}

fn describe_network(policy: &Policy, lines: &mut Vec<String>) {
    let hosts: Vec<String> = policy.network.allowed().into_iter().map(quoted).collect();
    if hosts.is_empty() {
        lines.push("You can reach no host on the network.".into());
    } else {
        lines.push(format!("You can reach only these hosts: {}.", list(hosts)));
    }
    if policy.network.ask {
        lines.push("When you connect to another host, the user is asked to allow it.".into());
    }
}

/// A string literal on one line, so that no name can pass for an instruction. Some agents take `@PATH` for a file
/// to include, and `<!--` for the start of a comment.
fn quoted(name: impl Display) -> String {
    let escaped = name.to_string().replace('\\', r"\\").replace('"', "\\\"");
    let one_line = printable(&escaped);
    let inert = one_line.replace('@', r"\u{40}").replace('<', r"\u{3c}");
    format!("\"{inert}\"")
}

fn list(mut items: Vec<String>) -> String {
    if items.len() > MAX_LISTED {
        let rest = items.split_off(MAX_LISTED);
        items.push(format!("and {} more", rest.len()));
    }
    items.join(", ")
}
