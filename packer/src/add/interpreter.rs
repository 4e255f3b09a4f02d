//! Whether a script's `#!` line names an interpreter that a launch can reach.

use std::path::{Component, Path};

use acpack_format::PackPath;
use anyhow::{Result, bail};

use crate::assemble::platform::first_line;

/// The folders of programs that every sandbox has.
#[rustfmt::skip]
const SYSTEM_FOLDERS: [&str; 11] = [
    "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec",
    "/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/nix/store", "/gnu/store",
];
/// `env -S` expands this variable, so a `#!` line can name a file of the pack by it.
const IN_PACK: &str = "${ACPACK_ROOT}";
const ENV_OPTIONS_WITH_VALUE: [&str; 4] = ["-u", "--unset", "-C", "--chdir"];

/// `head` is the beginning of the command's file.
pub fn check(command: &PackPath, head: &[u8]) -> Result<()> {
    let line = String::from_utf8_lossy(first_line(head));
    let Some(line) = line.strip_prefix("#!") else {
        return Ok(());
    };
    if let Some(program) = unreachable_program(line) {
        bail!(
            "the #! line of {command} names {program:?}, which is outside the pack and the system's folders, so no \
             launch could rely on it. Put the interpreter in the pack, and end this command with \
             `-- INTERPRETER '{IN_PACK}/{command}'`; or have the line name a program of the system, as in \
             `#!/usr/bin/env python3`"
        );
    }
    Ok(())
}

/// The interpreter, or the program that `env` is to start, if a launch cannot reach it.
fn unreachable_program(line: &str) -> Option<&str> {
    // A kernel reads no further than a NUL, and takes only these for blanks.
    let blanks = [' ', '\t'];
    let line = line.split('\0').next().unwrap_or_default();
    let line = line.trim_start_matches(blanks);
    let (interpreter, arguments) = line.split_once(blanks).unwrap_or((line, ""));
    if !lies_in(interpreter, &SYSTEM_FOLDERS) {
        return Some(interpreter);
    }
    if !interpreter.ends_with("/env") {
        return None;
    }
    let program = program_of_env(arguments.split_whitespace())?;
    let path = program.trim_matches(['"', '\'']);
    let is_reachable =
        !path.contains('/') || lies_in(path, &SYSTEM_FOLDERS) || lies_in(path, &[IN_PACK]);
    if is_reachable { None } else { Some(program) }
}

/// The first of `env`'s arguments that is no option, no option's value and no variable.
fn program_of_env<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    while let Some(written) = words.next() {
        // The text to split may follow its option with no space.
        let word = written
            .trim_start_matches("--split-string=")
            .trim_start_matches("-S");
        if ENV_OPTIONS_WITH_VALUE.contains(&word) {
            words.next();
        } else if !word.is_empty() && !word.starts_with('-') && !word.contains('=') {
            return Some(word);
        }
    }
    None
}

fn lies_in(path: &str, folders: &[&str]) -> bool {
    let path = Path::new(path);
    let climbs = path.components().any(|part| part == Component::ParentDir);
    !climbs && folders.iter().any(|folder| path.starts_with(folder))
}
