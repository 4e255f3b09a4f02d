//! An `agent.json` of the ACP registry.

use std::{collections::BTreeMap, path::Path};

use acpack_format::{Target, catalog::read_file, profile::Variable};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use url::Url;

use super::{
    Adding,
    draft::{Draft, literal},
    start::Wanted,
};
use crate::{fetch::Integrity, manifest::Text};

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

impl Options {
    /// What the person typed goes before what the registry says.
    pub fn wanted(&self, command: Option<&str>, typed: &Wanted) -> Wanted {
        let env = self
            .env
            .iter()
            .flatten()
            .map(|(name, value)| (name.to_string(), literal(value)))
            .collect();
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

fn platform(target: Target) -> String {
    format!(
        "{}-{}",
        target.os(),
        if target.cpu() == "x64" {
            "x86_64"
        } else {
            "aarch64"
        }
    )
}

pub fn draft(adding: &Adding, path: &Path, typed: &Wanted) -> Result<Draft> {
    ensure!(
        !path.to_string_lossy().contains("://"),
        "--acp-registry takes a file; download the agent.json first"
    );
    let bytes = read_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    let Agent {
        version,
        distribution: Distribution { binary, npx },
    } = Text::new(path.to_owned(), &bytes)?.json()?;
    let binary_for = |target| {
        binary
            .iter()
            .find(|(key, _)| key.trim().eq_ignore_ascii_case(&platform(target)))
    };
    let binaries: Vec<_> = Target::ALL
        .into_iter()
        .filter_map(|target| Some((target, binary_for(target)?.1)))
        .collect();
    if let Some(Npx { package, options }) = npx.filter(|_| binaries.len() < Target::ALL.len()) {
        return adding.npm(&[package], &options.wanted(None, typed));
    }
    let platforms = Target::ALL.map(platform).join(", ");
    ensure!(
        !binaries.is_empty(),
        "{} has no npx package and no binary for {platforms}; uvx is not supported",
        path.display()
    );

    let mut draft = adding.draft(version.trim());
    for (
        target,
        Binary {
            archive,
            sha256,
            cmd,
            options,
        },
    ) in binaries
    {
        let wanted = options.wanted(Some(cmd), typed);
        let mut single = adding
            .download(archive, *sha256, &wanted)
            .with_context(|| platform(target))?;
        single.sources[0].insert(1, ("targets", vec![target.to_string()].into()));
        draft.sources.append(&mut single.sources);
        draft.targets.push(target);
        draft.node |= single.node;
        draft.start_for.insert(target, single.start);
    }
    draft.start = draft
        .start_for
        .values()
        .next_back()
        .cloned()
        .unwrap_or_default();
    // A target's own table can add a variable but not take one away.
    draft.start.env.retain(|name, value| {
        draft
            .start_for
            .values()
            .all(|start| start.env.get(name) == Some(value))
    });
    draft.start_for.retain(|_, start| *start != draft.start);
    Ok(draft)
}
