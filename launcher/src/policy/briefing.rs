//! The policy in a few lines for the model, so that it wastes no turn on what is denied.
//!
//! The lines hold no name that is random, so that a provider's cache of the prompt outlasts the launch.

use std::fmt::Display;

use acpack_format::printable;

use super::{
    grant::{Access, Origin},
    mode::Mode,
    network::Rules,
    sandbox::SandboxPolicy,
};

/// A longer list is cut short, since the model pays for each line in each request.
const MAX_LISTED: usize = 40;

pub fn briefing(sandbox: &SandboxPolicy, network: &Rules) -> String {
    let mut lines = Vec::new();
    if sandbox.mode != Mode::None {
        describe_files(sandbox, &mut lines);
    }
    describe_network(network, &mut lines);
    let mut text = "# Your sandbox\n\n".to_owned();
    for line in lines {
        text += &format!("- {line}\n");
    }
    text + "- Trying again does not lift a denial. If you need more, tell the user what and why.\n"
}

fn describe_files(sandbox: &SandboxPolicy, lines: &mut Vec<String>) {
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

fn describe_network(network: &Rules, lines: &mut Vec<String>) {
    let hosts: Vec<String> = network.allowed().into_iter().map(quoted).collect();
    if hosts.is_empty() {
        lines.push("You can reach no host on the network.".into());
    } else {
        lines.push(format!("You can reach only these hosts: {}.", list(hosts)));
    }
    if network.ask {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_names_40_items_and_counts_the_rest() {
        let numbers = |count: usize| list((1..=count).map(|number| number.to_string()).collect());
        assert!(numbers(40).ends_with(", 39, 40"));
        assert!(numbers(1000).ends_with(", 39, 40, and 960 more"));
    }
}
