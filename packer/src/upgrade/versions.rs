//! Which version to move to, and the npm packages that move with it.

use acpack_format::Target;
use anyhow::{Context, Result, ensure};
use nodejs_semver::Version;
use toml_edit::{DocumentMut, Item};

use super::{document, review::Review};
use crate::{
    fetch::{Fetcher, failure},
    manifest::written_sources,
    npm::releases::Releases,
    package_id::{split_alias, split_spec},
    provider::Provider,
};

/// The version that the manifest has, and the one that it is to have.
pub struct Versions {
    pub old: String,
    pub new: String,
}

impl Versions {
    /// Where the agent is an npm package, `wanted` may be a tag or a range, and the default is the newest.
    pub fn choose(provider: &Provider, wanted: Option<&str>, fetcher: &Fetcher) -> Result<Self> {
        let old = provider.manifest.version.clone();
        let new = match (agent_package(provider)?, wanted) {
            (_, Some(wanted)) if wanted == old => old.clone(),
            (Some(name), Some(wanted)) => Releases::fetch(&name, fetcher)?.choose(wanted)?,
            (Some(name), None) => {
                let latest = Releases::fetch(&name, fetcher)?.choose("latest")?;
                // The manifest may be ahead of the tag, with a preview.
                if is_older(&latest, &old) {
                    old.clone()
                } else {
                    latest
                }
            }
            (None, wanted) => {
                let wanted = wanted.with_context(|| {
                    format!("no npm package of the manifest is at {old}, so no registry can tell the newest version; name one")
                })?;
                literal_version(wanted, &old)?
            }
        };
        Ok(Self { old, new })
    }

    /// What the version of an npm package moves to, if it is the old one or a variant of it, such as `1.2.3-linux-x64`.
    pub fn moved_release(&self, release: &str) -> Option<String> {
        let variant = release.strip_prefix(&self.old)?;
        if !variant.is_empty() && !variant.starts_with('-') {
            return None;
        }
        Some(format!("{}{variant}", self.new))
    }

    /// `text` with the new version in place of each whole mention of the old one. `None` if it has no such mention.
    pub fn moved(&self, text: &str) -> Option<String> {
        let mut moved = String::new();
        let mut copied = 0;
        for (start, _) in text.match_indices(&self.old) {
            let end = start + self.old.len();
            if !continues_number(text[..start].chars().rev())
                && !continues_number(text[end..].chars())
            {
                moved += &text[copied..start];
                moved += &self.new;
                copied = end;
            }
        }
        if copied == 0 {
            return None;
        }
        Some(moved + &text[copied..])
    }
}

/// Whether the letters beside a mention, read away from it, make it part of a longer version: `1.2` in `1.2.3`.
fn continues_number(mut beside: impl Iterator<Item = char>) -> bool {
    let letter = match beside.next() {
        Some('.') => beside.next(),
        other => other,
    };
    letter.is_some_and(|letter| letter.is_ascii_digit())
}

pub fn is_older(one: &str, other: &str) -> bool {
    match (Version::parse(one), Version::parse(other)) {
        (Ok(one), Ok(other)) => one < other,
        _ => false,
    }
}

/// A version that goes into URLs and paths, so it holds nothing that could change their meaning.
fn literal_version(wanted: &str, old: &str) -> Result<String> {
    // People copy a release's tag, and the manifest's URLs have its `v` already.
    let version = match wanted.strip_prefix('v') {
        Some(rest) if !old.starts_with('v') => rest,
        _ => wanted,
    };
    ensure!(
        version.starts_with(|first: char| first.is_ascii_alphanumeric())
            && version
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b".-_+".contains(&byte)),
        "{wanted:?} is not a version: use letters, digits, '.', '-', '_' and '+'"
    );
    Ok(version.to_owned())
}

/// The real name of the package that the dependency `name = spec` holds, and the version that it names.
fn named_release<'a>(name: &'a str, spec: &'a str) -> (&'a str, &'a str) {
    let (real_name, wanted) = split_alias(name, spec);
    (real_name, wanted.trim().trim_start_matches(['^', '~', '=']))
}

/// The npm package whose version is the manifest's. Of several, one that the profile starts counts first.
fn agent_package(provider: &Provider) -> Result<Option<String>> {
    let manifest = &provider.manifest;
    let profile = String::from_utf8(manifest.profile(Target::LinuxX64).to_json())?;
    let mut packages = Vec::new();
    if let Some(npm) = &manifest.npm {
        for (name, spec) in &npm.dependencies {
            let (package, version) = named_release(name, spec);
            if version != manifest.version {
                continue;
            }
            if profile.contains(&format!("node_modules/{name}/")) {
                return Ok(Some(package.to_owned()));
            }
            packages.push(package.to_owned());
        }
    }
    for spanned in written_sources(&provider.text)? {
        let source = spanned.into_inner();
        if let Some(id) = source.npm
            && id.version == manifest.version
            && source.version.is_none()
        {
            packages.push(id.name);
        }
    }
    Ok(packages.into_iter().next())
}

/// Moves each dependency and override that is at the old version, if its package has the new one.
pub fn move_packages(
    provider: &Provider,
    manifest: &mut DocumentMut,
    versions: &Versions,
    fetcher: &Fetcher,
    review: &mut Review,
) -> Result<()> {
    let Some(npm) = manifest.get_mut("npm").and_then(Item::as_table_like_mut) else {
        return Ok(());
    };
    let agent = agent_package(provider)?;
    for (key, table) in npm.iter_mut() {
        let kind = match key.get() {
            "dependencies" => "dependency",
            "overrides" => "override",
            _ => continue,
        };
        let mut specs = Vec::new();
        collect_specs(String::new(), table, &mut specs);
        for (name, item) in specs {
            let spec = item.as_str().unwrap_or_default().to_owned();
            let (package, old) = named_release(&name, &spec);
            let Some(new) = versions.moved_release(old) else {
                continue;
            };
            let subject = format!("{kind} {name}");
            if !is_published(package, &new, fetcher)? {
                review.remark(
                    subject,
                    format!("it stays at {old}, since the registry has no {package}@{new}"),
                );
                continue;
            }
            if kind == "dependency"
                && let Some(agent) = &agent
                && agent != package
            {
                let message = format!(
                    "it moves only because it has the same version as {agent}; check that they are released together"
                );
                review.remark(subject.clone(), message);
            }
            // A range would let npm pass the version that was asked for.
            let exact = if spec.starts_with("npm:") {
                format!("npm:{package}@{new}")
            } else {
                new
            };
            document::set_text(item, &exact);
            review.record_move(subject, &spec, &exact);
        }
    }
    Ok(())
}

/// Each version in `item`, with its package's name. Overrides nest, and there the key `.` stands for the outer name.
fn collect_specs<'a>(name: String, item: &'a mut Item, specs: &mut Vec<(String, &'a mut Item)>) {
    if item.is_str() {
        specs.push((name, item));
    } else if let Some(table) = item.as_table_like_mut() {
        for (key, inner) in table.iter_mut() {
            let inner_name = match key.get() {
                "." => &name,
                selector => split_spec(selector).0,
            };
            collect_specs(inner_name.to_owned(), inner, specs);
        }
    }
}

fn is_published(package: &str, version: &str, fetcher: &Fetcher) -> Result<bool> {
    match Releases::fetch(package, fetcher) {
        Ok(releases) => Ok(releases.has(version)),
        Err(error) if failure::status(&error) == Some(404) => Ok(false),
        Err(error) => Err(error),
    }
}
