//! Drafts a manifest from npm packages.

use std::collections::BTreeMap;

use acpack_format::PackPath;
use anyhow::{Context, Result, bail, ensure};

use super::{
    Adding,
    draft::Draft,
    start::{NODE_PATH, Wanted, in_pack},
};
use crate::{
    manifest::Npm,
    npm::{
        PackageId,
        lockfile::{Lockfile, Package},
        resolve::{package_json, resolve},
        split_spec,
    },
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

        let agent = split_spec(specs.first().context("name a package")?).0;
        let mut draft = self.draft(&package(agent)?.version);
        for name in npm.dependencies.into_keys() {
            let Package {
                name: real,
                version,
                ..
            } = package(&name)?;
            let exact = real
                .as_ref()
                .map_or_else(|| version.clone(), |real| format!("npm:{real}@{version}"));
            draft.dependencies.insert(name, exact);
        }
        let mut wanted = wanted.clone();
        if wanted.command.is_none() {
            wanted.command = Some(format!(
                "node_modules/{agent}/{}",
                main_program(agent, package(agent)?)?
            ));
        }
        let files = self.files(&draft, Some(resolved))?;
        draft.start = files.start(&wanted)?;

        let (command, node): (PackPath, PackPath) = (
            draft.start.command.take().context("no command")?,
            NODE_PATH.parse()?,
        );
        let places = ["", "node_modules/.bin/", &format!("node_modules/{agent}/")];
        let program = places
            .iter()
            .find_map(|place| files.find(&format!("{place}{command}").parse().ok()?));
        draft.node = program
            .as_ref()
            .map_or(["node", NODE_PATH].contains(&command.as_str()), |path| {
                files.is_for_node(path)
            });
        if let Some(script) = program.as_ref().filter(|_| draft.node) {
            // Its own #! line would find the host's Node.
            draft.start.args.insert(0, in_pack(script));
        }
        draft.start.command = Some(if draft.node {
            node
        } else {
            program.unwrap_or(command)
        });
        draft.targets = files.targets_of(&draft.start);
        Ok(draft)
    }
}

/// The program that `npx` would run.
fn main_program<'a>(name: &str, package: &'a Package) -> Result<&'a str> {
    let mut programs = package.bin.values();
    let only = programs
        .next()
        .filter(|first| programs.all(|other| other == *first));
    match only.or_else(|| package.bin.get(name.rsplit('/').next()?)) {
        Some(program) => Ok(program),
        None if package.bin.is_empty() => {
            bail!("{name} declares no program; name the command after --")
        }
        None => {
            let commands: Vec<_> = package.bin.keys().cloned().collect();
            bail!(
                "{name} has several programs; name one after --:{}",
                terminal::listed(&commands)
            )
        }
    }
}
