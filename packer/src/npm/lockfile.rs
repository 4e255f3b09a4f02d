//! npm's `package-lock.json`, and which of its packages a target gets.

use std::collections::{BTreeMap, BTreeSet};

use acpack_format::{PackPath, Target};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    fetch::{Download, Remote},
    manifest::Npm,
    package_id::PackageId,
};

type Names = BTreeMap<String, String>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Lockfile {
    /// The packages by folder. The root package's folder is the empty string.
    pub packages: BTreeMap<String, Package>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Package {
    /// The package's real name, which is given only if it is installed under an alias.
    pub name: Option<String>,
    pub version: String,
    pub resolved: Option<String>,
    pub integrity: Option<String>,
    pub in_bundle: bool,
    pub has_install_script: bool,
    pub bin: Names,
    /// Old packages have a list here. It changes no file, so it is left out of a lock's recipe.
    #[serde(skip_serializing)]
    pub engines: serde_json::Value,
    os: OneOrMany,
    cpu: OneOrMany,
    libc: OneOrMany,
    dependencies: Names,
    optional_dependencies: Names,
    peer_dependencies: Names,
    peer_dependencies_meta: BTreeMap<String, Peer>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Peer {
    #[serde(default)]
    optional: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    #[default]
    None,
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    /// npm's rule: no negation names the value, and either an entry names it or all entries are negations.
    fn admits(&self, value: &str) -> bool {
        let entries = match self {
            Self::None => &[],
            Self::One(entry) => std::slice::from_ref(entry),
            Self::Many(entries) => entries.as_slice(),
        };
        let (denied, allowed): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| entry.starts_with('!'));
        !denied.iter().any(|entry| &entry[1..] == value)
            && (allowed.is_empty()
                || allowed
                    .iter()
                    .any(|entry| *entry == value || *entry == "any"))
    }
}

/// A package that another depends on.
struct Dependency<'a> {
    name: &'a str,
    /// Whether the other package cannot work without it.
    required: bool,
}

impl Package {
    pub fn id(&self, folder: &str) -> Result<PackageId> {
        Ok(PackageId::new(
            self.name.as_deref().unwrap_or(installed_name(folder)),
            &self.version,
        )?)
    }

    pub fn remote(&self, folder: &str) -> Result<Remote> {
        Ok(match &self.resolved {
            Some(url) => Remote::Urls(vec![url.parse()?]),
            None => Remote::Npm(self.id(folder)?),
        })
    }

    fn suits(&self, target: Target) -> bool {
        let libc = matches!(self.libc, OneOrMany::None)
            || (target.os() == "linux" && self.libc.admits("glibc"));
        self.os.admits(target.os()) && self.cpu.admits(target.cpu()) && libc
    }

    /// The dependencies of all three kinds: plain, optional and peer.
    fn all_dependencies(&self) -> impl Iterator<Item = Dependency<'_>> {
        let kinds = [
            &self.dependencies,
            &self.optional_dependencies,
            &self.peer_dependencies,
        ];
        let names = kinds.into_iter().flat_map(Names::keys);
        names.map(|name| Dependency {
            name,
            required: self.requires(name),
        })
    }

    fn requires(&self, name: &str) -> bool {
        if self.optional_dependencies.contains_key(name) {
            return false;
        }
        let is_optional_peer = self
            .peer_dependencies_meta
            .get(name)
            .is_some_and(|peer| peer.optional);
        self.dependencies.contains_key(name) || !is_optional_peer
    }
}

/// A package that a target gets.
pub struct Install<'a> {
    pub folder: PackPath,
    pub id: PackageId,
    pub package: &'a Package,
    /// A bundled package has no download: it comes inside another's tarball.
    pub download: Option<Download>,
}

impl Lockfile {
    pub fn is_for(&self, npm: &Npm) -> bool {
        self.packages
            .get("")
            .is_some_and(|root| root.dependencies == npm.dependencies)
    }

    pub fn has(&self, id: &PackageId) -> bool {
        let mut packages = self.packages.iter();
        packages.any(|(folder, package)| package.id(folder).is_ok_and(|found| found == *id))
    }

    pub fn installs(&self, npm: &Npm, target: Target) -> Result<Vec<Install<'_>>> {
        let mut installs = Vec::new();
        for folder in self.reachable(npm, target)? {
            if folder.is_empty() {
                continue;
            }
            let install = self
                .install(folder, npm)
                .with_context(|| format!("{folder} in the npm lock"))?;
            installs.push(install);
        }
        Ok(installs)
    }

    fn install(&self, folder: &str, npm: &Npm) -> Result<Install<'_>> {
        let package = &self.packages[folder];
        let mut id = package.id(folder)?;
        let replacement = npm
            .replace
            .iter()
            .find(|replacement| replacement.old.package == id);
        if package.in_bundle {
            ensure!(
                replacement.is_none(),
                "{id} is bundled in another package, so it cannot be replaced"
            );
            return Ok(Install {
                folder: folder.parse()?,
                id,
                package,
                download: None,
            });
        }
        let mut integrity = package
            .integrity
            .as_ref()
            .context("it has no integrity; run pack lock")?
            .parse()?;
        let mut remote = package.remote(folder)?;
        if let Some(replacement) = replacement {
            let old = replacement.old.integrity;
            ensure!(
                old == integrity,
                "{id} has the integrity {integrity}, but [[npm.replace]] expects {old}"
            );
            id = replacement.new.package.clone();
            integrity = replacement.new.integrity;
            remote = Remote::Npm(id.clone());
        }
        Ok(Install {
            folder: folder.parse()?,
            id,
            package,
            download: Some(Download { remote, integrity }),
        })
    }

    /// A replacement that matches nothing would leave in place the very package that it was written to remove.
    pub fn check_replacements(&self, npm: &Npm) -> Result<()> {
        for replacement in &npm.replace {
            let old = &replacement.old.package;
            ensure!(
                self.has(old),
                "the npm lock has no {old}; correct or remove its [[npm.replace]]"
            );
        }
        Ok(())
    }

    fn reachable(&self, npm: &Npm, target: Target) -> Result<BTreeSet<&str>> {
        let unusable = self.unusable(target);
        let mut reached = BTreeSet::from([""]);
        let mut pending = vec![""];
        while let Some(folder) = pending.pop() {
            let package = self
                .packages
                .get(folder)
                .context("the npm lock has no root package; run pack lock")?;
            for Dependency { name, required } in package.all_dependencies() {
                if npm.omit.iter().any(|omitted| omitted == name) {
                    continue;
                }
                match self.find(folder, name) {
                    Some(found) if unusable.contains(found) => {
                        ensure!(
                            !required,
                            "{name} does not run on {target}; leave that out of the manifest's targets"
                        );
                    }
                    Some(found) => {
                        let is_new = reached.insert(found);
                        if is_new {
                            pending.push(found);
                        }
                    }
                    // npm drops an optional package that it could not resolve, and says nothing.
                    None if package.optional_dependencies.contains_key(name)
                        && is_named_for(name, target) =>
                    {
                        bail!(
                            "the npm lock lacks {name}, which {folder} wants on {target}; \
                             if the registry has it, remove the lock and lock again, else list it in npm.omit"
                        )
                    }
                    None if required
                        && package.dependencies.contains_key(name)
                        && !package.in_bundle =>
                    {
                        bail!(
                            "the npm lock lacks {name}, which {folder:?} needs; remove the lock and lock again"
                        )
                    }
                    None => {}
                }
            }
        }
        Ok(reached)
    }

    /// The packages for other platforms, and those that cannot do without one of them.
    fn unusable(&self, target: Target) -> BTreeSet<&str> {
        let mut needed_by: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let mut pending = Vec::new();
        for (folder, package) in &self.packages {
            if !package.suits(target) {
                pending.push(folder.as_str());
            }
            for dependency in package.all_dependencies() {
                if dependency.required
                    && let Some(found) = self.find(folder, dependency.name)
                {
                    needed_by.entry(found).or_default().push(folder);
                }
            }
        }
        let mut unusable = BTreeSet::new();
        while let Some(folder) = pending.pop() {
            unusable.insert(folder);
            pending.extend(needed_by.remove(folder).unwrap_or_default());
        }
        unusable
    }

    /// The folder in which Node finds `name` from the package in `folder`.
    fn find(&self, mut folder: &str, name: &str) -> Option<&str> {
        loop {
            let candidate = format!("{folder}/node_modules/{name}");
            if let Some((found, _)) = self
                .packages
                .get_key_value(candidate.trim_start_matches('/'))
            {
                return Some(found);
            }
            folder = folder[..folder.rfind("node_modules/")?].trim_end_matches('/');
        }
    }
}

pub fn installed_name(folder: &str) -> &str {
    folder.rsplit("node_modules/").next().unwrap_or_default()
}

fn is_named_for(name: &str, target: Target) -> bool {
    name.contains(&target.to_string()) && !name.contains("musl")
}
