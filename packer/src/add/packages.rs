//! Drafts a manifest from npm packages.

use std::collections::BTreeMap;

use acpack_format::PackPath;
use anyhow::{Context, Result, bail, ensure};

use super::{
    adding::Adding,
    draft::Draft,
    start::{Files, NODE_PATH, Wanted, in_pack},
};
use crate::{
    manifest::Npm,
    npm::{
        lockfile::{Lockfile, Package},
        resolve::{package_json, resolve},
    },
    package_id::{PackageId, split_spec},
    terminal,
};

impl Adding<'_> {
    /// The first package is the agent, and gives the version and the default command.
    pub(super) fn npm(&self, specs: &[String], wanted: &Wanted) -> Result<Draft> {
        let mut dependencies = BTreeMap::new();
        for (name, range) in specs.iter().map(|spec| split_spec(spec)) {
            ensure!(
                PackageId::new(name, "0").is_ok() && !name.ends_with(".tgz"),
                "{name:?} is not the name of a package; for a file or a URL use --archive, and for a folder --dir"
            );
            // The manifest keeps only a version, and the registry's package of that version is another one.
            ensure!(
                range.is_none_or(|range| range.starts_with("npm:") || !range.contains([':', '/'])),
                "{name} must come from a registry, as NAME@VERSION; for a file or a URL use --archive"
            );
            dependencies.insert(name.to_owned(), range.unwrap_or("latest").to_owned());
        }
        let npm = Npm {
            dependencies,
            ..Npm::default()
        };
        let resolved = resolve(&package_json(&npm), None, self.fetcher)?;
        let lockfile: Lockfile = serde_json::from_str(&resolved)?;
        let package = |name: &str| {
            lockfile
                .packages
                .get(&format!("node_modules/{name}"))
                .context("npm left a package out")
        };

        let (agent, _) = split_spec(specs.first().context("name a package")?);
        let mut draft = self.draft(&package(agent)?.version);
        for name in npm.dependencies.into_keys() {
            let package = package(&name)?;
            let version = &package.version;
            let exact = match &package.name {
                Some(real_name) => format!("npm:{real_name}@{version}"),
                None => version.clone(),
            };
            draft.dependencies.insert(name, exact);
        }
        let mut wanted = wanted.clone();
        if wanted.command.is_none() {
            let program = main_program(agent, package(agent)?)?;
            wanted.command = Some(format!("node_modules/{agent}/{program}"));
        }
        let files = self.files(&draft, Some(resolved))?;
        draft.start = files.start(&wanted)?;
        locate_command(&mut draft, &files, agent)?;
        draft.targets = files.targets_of(&draft.start);
        Ok(draft)
    }
}

/// Finds the draft's command among the packages. A script for Node is then started by the pack's own Node.
fn locate_command(draft: &mut Draft, files: &Files, agent: &str) -> Result<()> {
    let command = draft.start.command.take().context("no command")?;
    let folders = ["", "node_modules/.bin/", &format!("node_modules/{agent}/")];
    let program = folders.iter().find_map(|folder| {
        let path = format!("{folder}{command}").parse().ok()?;
        files.find(&path)
    });
    let node: PackPath = NODE_PATH.parse()?;
    draft.start.command = Some(match program {
        Some(script) if files.is_for_node(&script) => {
            // The script's own #! line would find the host's Node.
            draft.start.args.insert(0, in_pack(&script));
            draft.node = true;
            node
        }
        Some(program) => program,
        None if ["node", NODE_PATH].contains(&command.as_str()) => {
            draft.node = true;
            node
        }
        None => command,
    });
    Ok(())
}

/// The program that `npx` would run.
fn main_program<'a>(name: &str, package: &'a Package) -> Result<&'a str> {
    let Some(first) = package.bin.values().next() else {
        bail!("{name} declares no program; name the command after --");
    };
    if package.bin.values().all(|program| program == first) {
        return Ok(first);
    }
    let unscoped = name.rsplit('/').next().unwrap_or_default();
    if let Some(program) = package.bin.get(unscoped) {
        return Ok(program);
    }
    let commands: Vec<_> = package.bin.keys().cloned().collect();
    bail!(
        "{name} has several programs; name one after --:{}",
        terminal::listed(&commands)
    )
}
