//! Drafts a manifest from npm packages.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{
    adding::Adding,
    draft::{Draft, Start},
    start::{Files, NODE_PATH, Wanted, in_pack, node_for},
};
use crate::{
    fetch::Remote,
    manifest::Npm,
    npm::{
        engines::Requirement,
        lockfile::{Lockfile, Package},
        releases::{self, Releases},
        resolve::{package_json, resolve},
    },
    package_id::{PackageId, split_alias, split_spec, unscoped},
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
        let mut is_partial = false;
        let resolved = match resolve(&package_json(&npm), None, self.fetcher) {
            Ok(resolved) => resolved,
            // If the named packages are there, the fault lies among their dependencies, which a manifest can override.
            Err(error) => {
                is_partial = true;
                self.lock_without_dependencies(&npm.dependencies)
                    .map_err(|_| error)?
            }
        };
        let lockfile: Lockfile = serde_json::from_str(&resolved)?;
        let package = |name: &str| {
            lockfile
                .packages
                .get(&format!("node_modules/{name}"))
                .context("npm left a package out")
        };

        let (agent, _) = split_spec(specs.first().context("name a package")?);
        let mut draft = self.draft(&package(agent)?.version);
        for name in npm.dependencies.keys() {
            let package = package(name)?;
            let version = &package.version;
            let exact = match &package.name {
                Some(real_name) => format!("npm:{real_name}@{version}"),
                None => version.clone(),
            };
            draft.dependencies.insert(name.clone(), exact);
        }
        let mut wanted = wanted.clone();
        if wanted.command.is_none() {
            let program = main_program(agent, package(agent)?)?;
            wanted.command = Some(format!("node_modules/{agent}/{program}"));
        }
        let files = match self.files(&draft, Some(resolved)) {
            Ok(files) => files,
            // This host's target may lack a package, and the agent's own files still tell how it starts.
            Err(error) => {
                is_partial = true;
                let alone = self.lock_without_dependencies(&draft.dependencies);
                alone
                    .and_then(|lock| self.files(&draft, Some(lock)))
                    .map_err(|_| error)?
            }
        };
        draft.is_partial = is_partial;
        draft.start = files.start(&wanted)?;
        if locate_command(&mut draft.start, &files, agent)? {
            draft.node = Some(node_for(&Requirement::all_in(&lockfile, &npm))?);
        }
        files.check_interpreter(&draft.start)?;
        draft.targets = files.targets_of(&draft.start);
        Ok(draft)
    }

    /// An npm lock that has these packages and nothing that they depend on.
    fn lock_without_dependencies(&self, dependencies: &BTreeMap<String, String>) -> Result<String> {
        let mut packages = json!({ "": { "dependencies": dependencies } });
        for (folder_name, spec) in dependencies {
            let (name, wanted) = split_alias(folder_name, spec);
            let releases = Releases::fetch(name, self.fetcher)?;
            let version = releases.choose(wanted)?;
            let remote = Remote::Npm(PackageId::new(name, &version)?);
            let listed = releases.fields(&version);
            // npm reads a lone path as the program that has the package's name.
            let bin = match &listed["bin"] {
                Value::String(path) => json!({ unscoped(name): path }),
                Value::Null => json!({}),
                programs => programs.clone(),
            };
            packages[format!("node_modules/{folder_name}")] = json!({
                "name": (name != folder_name).then_some(name),
                "version": version,
                "integrity": releases::integrity(&remote, "", self.fetcher)?,
                "bin": bin,
                "engines": listed["engines"],
            });
        }
        Ok(json!({ "packages": packages }).to_string())
    }
}

/// Finds the command among the packages, and says whether it is for Node. If so, the pack's own Node starts it.
fn locate_command(start: &mut Start, files: &Files, agent: &str) -> Result<bool> {
    let command = start.command.as_ref().context("no command")?;
    let folders = ["", "node_modules/.bin/", &format!("node_modules/{agent}/")];
    let program = folders.iter().find_map(|folder| {
        let path = format!("{folder}{command}").parse().ok()?;
        files.find(&path)
    });
    match program {
        // The script's own #! line would find the host's Node.
        Some(script) if files.is_for_node(&script) => start.args.insert(0, in_pack(&script)),
        Some(program) => {
            start.command = Some(program);
            return Ok(false);
        }
        None if ["node", NODE_PATH].contains(&command.as_str()) => {}
        None => return Ok(false),
    }
    start.command = Some(NODE_PATH.parse()?);
    Ok(true)
}

/// The program that `npx` would run.
fn main_program<'a>(name: &str, package: &'a Package) -> Result<&'a str> {
    let Some(first) = package.bin.values().next() else {
        bail!("{name} declares no program; name the command after --");
    };
    if package.bin.values().all(|program| program == first) {
        return Ok(first);
    }
    if let Some(program) = package.bin.get(unscoped(name)) {
        return Ok(program);
    }
    let commands: Vec<_> = package.bin.keys().cloned().collect();
    bail!(
        "{name} has several programs; name one after --:{}",
        terminal::listed(&commands)
    )
}
