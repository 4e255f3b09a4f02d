//! Holds the table of options in `docs/macos.md` to the command line, and to what macOS refuses.

use std::collections::BTreeSet;

use acpack_format::Profile;
use clap::{CommandFactory, Parser};
use serde_json::json;

use super::arguments::{Cli, Command};
use crate::{
    policy::{Program, macos},
    refusal::Refusal,
};

const PAGE: &str = include_str!("../../../docs/macos.md");

/// An option as the table's first column writes it, such as `--publish PORT`.
struct Listed {
    usage: &'static str,
    name: &'static str,
    is_refused: bool,
}

fn listed() -> Vec<Listed> {
    let mut listed = Vec::new();
    let (_, section) = PAGE.split_once("\n## Options\n").unwrap();
    let (section, _) = section.split_once("\n## ").unwrap();
    for row in section.lines().filter(|line| line.starts_with("| `--")) {
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        assert!(["works", "refused"].contains(&cells[2]), "{row}");
        for usage in cells[1].split('`').skip(1).step_by(2) {
            listed.push(Listed {
                usage,
                name: usage.split(' ').next().unwrap(),
                is_refused: cells[2] == "refused",
            });
        }
    }
    listed
}

/// `usage` with a value in the place of each placeholder.
fn example(usage: &str) -> Vec<&str> {
    let value = |word| match word {
        "N" | "PORT" | "SECONDS" => "100",
        "SIZE" => "1G",
        "DIR" | "FILE" | "ID" | "OPTION" | "PATH" | "PATTERN" => "a",
        "NAME" => "npm",
        "HOST" => "localhost:5432",
        "HOST=URL" => "a.test=http://127.0.0.1:1",
        other => other,
    };
    usage.split(' ').map(value).collect()
}

fn check(options: &[&str], program: Program, listens: bool) -> Result<(), Refusal> {
    let words = [&["launcher", "run", "a"], options].concat();
    let Cli { command, locations } = Cli::try_parse_from(words).unwrap();
    let Command::Run { options, .. } = command else {
        unreachable!("the command is run")
    };
    let profile = json!({"command": "agent", "listens": listens});
    let profile: Profile = serde_json::from_value(profile).unwrap();
    macos::check(&options.spec(&options.policy, program, locations), &profile)
}

/// The keys of the settings file are among these options.
#[test]
fn the_page_lists_every_option() {
    let mut cli = Cli::command();
    cli.build();
    let mut options = BTreeSet::new();
    for name in ["run", "exec", "term"] {
        for argument in cli.find_subcommand(name).unwrap().get_arguments() {
            if let Some(long) = argument.get_long() {
                options.insert(format!("--{long}"));
            }
        }
    }
    options.remove("--help");
    let names = listed().into_iter().map(|option| option.name.to_owned());
    assert_eq!(names.collect::<BTreeSet<_>>(), options);
}

#[test]
fn each_option_is_taken_or_refused_by_name_as_the_page_says() {
    for option in listed() {
        let mut words = example(option.usage);
        if option.name == "--json" {
            words.push("--explain");
        }
        let outcome = check(&words, Program::Agent, false);
        assert_eq!(outcome.is_err(), option.is_refused, "{}", option.usage);
        if let Err(refusal) = outcome {
            assert!(refusal.message.starts_with(option.name), "{refusal}");
        }
    }
}

#[test]
fn only_a_confined_agent_is_refused_a_server() {
    let refusal = check(&[], Program::Agent, true).unwrap_err();
    assert!(refusal.message.contains("a TCP server of its own"));
    assert_eq!(check(&[], Program::Terminal(Vec::new()), true), Ok(()));
    assert_eq!(check(&[], Program::Command(Vec::new()), true), Ok(()));
    let unconfined = ["--isolation", "none", "--publish", "3000"];
    assert_eq!(check(&unconfined, Program::Agent, true), Ok(()));
}
