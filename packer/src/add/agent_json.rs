//! An `agent.json` of the ACP registry.

use std::{collections::BTreeMap, path::Path, slice};

use acpack_format::{Target, catalog::read_file, profile::Variable};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use url::Url;

use super::{
    adding::Adding,
    draft::{Draft, literal},
    start::Wanted,
};
use crate::{
    fetch::{Integrity, failure},
    terminal,
    text_file::Text,
};

#[derive(Deserialize)]
pub struct Agent {
    pub version: String,
    pub distribution: Distribution,
}

#[derive(Deserialize)]
pub struct Distribution {
    #[serde(default)]
    pub binary: BTreeMap<String, Binary>,
    pub npx: Option<Npx>,
}

#[derive(Deserialize)]
pub struct Binary {
    archive: Url,
    sha256: Option<Integrity>,
    pub cmd: String,
    #[serde(flatten)]
    pub options: Options,
}

#[derive(Deserialize)]
pub struct Npx {
    package: String,
    #[serde(flatten)]
    pub options: Options,
}

#[derive(Deserialize)]
pub struct Options {
    pub args: Option<Vec<String>>,
    pub env: Option<BTreeMap<Variable, String>>,
}

impl Distribution {
    /// The binary of each target that has one.
    fn binaries(&self) -> Vec<(Target, &Binary)> {
        let mut binaries = Vec::new();
        for target in Target::ALL {
            let is_for_target = |key: &str| key.trim().eq_ignore_ascii_case(platform(target));
            if let Some((_, binary)) = self.binary.iter().find(|(key, _)| is_for_target(key)) {
                binaries.push((target, binary));
            }
        }
        binaries
    }
}

impl Options {
    /// A command that the user typed replaces the registry's command and arguments.
    pub fn wanted(&self, command: Option<&str>, typed: &Wanted) -> Wanted {
        let mut env = BTreeMap::new();
        if let Some(variables) = &self.env {
            for (name, value) in variables {
                env.insert(name.to_string(), literal(value));
            }
        }
        if typed.command.is_some() {
            return Wanted {
                env,
                ..typed.clone()
            };
        }
        Wanted {
            command: command.map(str::to_owned),
            args: self.args.iter().flatten().map(|arg| literal(arg)).collect(),
            env,
        }
    }
}

/// The ACP registry's name for a target.
fn platform(target: Target) -> &'static str {
    match target {
        Target::DarwinArm64 => "darwin-aarch64",
        Target::DarwinX64 => "darwin-x86_64",
        Target::LinuxArm64 => "linux-aarch64",
        Target::LinuxX64 => "linux-x86_64",
    }
}

pub fn draft(adding: &Adding, path: &Path, typed: &Wanted) -> Result<Draft> {
    ensure!(
        !path.to_string_lossy().contains("://"),
        "--acp-registry takes a file; download the agent.json first"
    );
    let bytes = read_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    let agent: Agent = Text::new(path.to_owned(), &bytes)?.json()?;
    let binaries = agent.distribution.binaries();
    let has_binary = |target| binaries.iter().any(|&(own, _)| own == target);
    if !Target::usual().into_iter().all(has_binary)
        && let Some(npx) = &agent.distribution.npx
    {
        return adding.npm(
            slice::from_ref(&npx.package),
            &npx.options.wanted(None, typed),
        );
    }
    let platforms = Target::ALL.map(platform).join(", ");
    ensure!(
        !binaries.is_empty(),
        "{} has no npx package and no binary for {platforms}; uvx is not supported",
        path.display()
    );

    let mut draft = adding.draft(agent.version.trim());
    // Owned files go into the pack of every target.
    draft.lacks_package_file = true;
    for (target, binary) in binaries {
        let wanted = binary.options.wanted(Some(&binary.cmd), typed);
        let mut single = match adding.download(&binary.archive, binary.sha256, &wanted) {
            Ok(single) => single,
            Err(error) if matches!(failure::status(&error), Some(403 | 404 | 410)) => {
                terminal::note(format!("{error:#}\n{target} is left out."));
                continue;
            }
            Err(error) => return Err(error.context(platform(target))),
        };
        single.sources[0].insert(1, ("targets", vec![target.to_string()].into()));
        draft.sources.append(&mut single.sources);
        draft.targets.push(target);
        draft.node = draft.node.or(single.node);
        draft.lacks_package_file &= single.lacks_package_file;
        draft.start_for.insert(target, single.start);
    }
    ensure!(
        !draft.targets.is_empty(),
        "none of its binaries can be fetched"
    );
    share_start(&mut draft);
    Ok(draft)
}

/// Makes the last target's start the default, and keeps a start of their own only for the targets that differ.
fn share_start(draft: &mut Draft) {
    let starts = &mut draft.start_for;
    let mut shared = starts.values().next_back().cloned().unwrap_or_default();
    // A target's own table can add a variable but not take one away.
    for start in starts.values() {
        shared
            .env
            .retain(|name, value| start.env.get(name) == Some(value));
    }
    starts.retain(|_, start| *start != shared);
    draft.start = shared;
}
