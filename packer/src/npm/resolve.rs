//! Has npm turn a manifest's dependencies into a lock. A build never comes here.

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::{lockfile::Lockfile, releases};
use crate::{
    fetch::{
        Fetcher, Integrity,
        npmrc::{self, Settings},
    },
    host_program,
    manifest::Npm,
    terminal,
};

/// The `package.json` that stands for the manifest's `[npm]` table.
pub fn package_json(npm: &Npm) -> Value {
    json!({ "name": "pack", "private": true, "dependencies": npm.dependencies, "overrides": npm.overrides })
}

/// Gives the text of `package-lock.json`. Starting from the `previous` one keeps an upgrade's changes few.
pub fn resolve(package_json: &Value, previous: Option<&[u8]>, fetcher: &Fetcher) -> Result<String> {
    let scratch = fetcher.cache.scratch()?;
    let lock_path = scratch.path().join("package-lock.json");
    fs::write(
        scratch.path().join("package.json"),
        package_json.to_string(),
    )?;
    if let Some(text) = previous {
        fs::write(&lock_path, text)?;
    }
    let settings = Settings::read()?;
    settings
        .own_registries()?
        .check_all(&settings.registries()?)?;
    fs::write(scratch.path().join(npmrc::FILE), &settings.project)?;

    let Ok(program) = host_program::find("npm") else {
        bail!("resolving npm packages needs npm on PATH");
    };
    let mut npm = host_program::command(&program);
    npm.args([
        "install",
        "--package-lock-only",
        "--ignore-scripts",
        "--omit-lockfile-registry-resolved",
    ]);
    npm.args([
        "--package-lock",
        "--lockfile-version=3",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
    ]);
    // With the opposite of any of these among the user's settings, npm would succeed and leave the previous lock.
    npm.args([
        "--save",
        "--no-dry-run",
        "--no-global",
        "--location=project",
    ]);
    // Packages for other platforms belong in the lock, and npm would run a git dependency's scripts.
    npm.args([
        "--force",
        "--allow-git=none",
        "--git=false",
        "--loglevel=error",
        "--prefix=.",
    ]);
    settings.pass_to(&mut npm);
    guard_logins(&mut npm, scratch.path(), &settings)?;
    npm.current_dir(scratch.path()).stdin(Stdio::null());
    let output = npm.output().context("cannot start npm")?;
    if !output.status.success() {
        let mut report = String::from_utf8_lossy(&output.stderr).into_owned();
        if report.contains("code E401") || report.contains("code E403") {
            report += "A registry refused npm. These are the registries and their logins:";
            report += &terminal::listed(&fetcher.registries()?.describe_logins());
        }
        bail!("npm cannot resolve the packages:\n{report}");
    }
    tidy(serde_json::from_slice(&fs::read(&lock_path)?)?, fetcher)
}

/// Keeps `npm`, which is to run in `folder`, from sending a login unencrypted to where a package or a redirect says.
fn guard_logins(npm: &mut Command, folder: &Path, settings: &Settings) -> Result<()> {
    fs::write(folder.join("guard.cjs"), include_str!("guard.cjs"))?;
    let mut node_options = env::var_os("NODE_OPTIONS").unwrap_or_default();
    node_options.push(" --require ./guard.cjs");
    npm.env("NODE_OPTIONS", node_options);

    let mut plain_origins = Vec::new();
    for registry in settings.registries()?.get_all_known_registries_urls() {
        if registry.scheme() == "http" {
            plain_origins.push(registry.origin().ascii_serialization());
        }
    }
    npm.env("ACPACK_PLAIN_REGISTRIES", plain_origins.join(" "));
    Ok(())
}

/// Gives every download an integrity that is stronger than SHA-1, and drops what is only noise in a diff.
fn tidy(mut document: Value, fetcher: &Fetcher) -> Result<String> {
    let lockfile: Lockfile =
        serde_json::from_value(document.clone()).context("cannot understand npm's lock")?;
    for (folder, package) in &lockfile.packages {
        if folder.is_empty() {
            continue;
        }
        let entry = document["packages"][folder]
            .as_object_mut()
            .context("cannot understand npm's lock")?;
        entry.retain(|key, _| !["funding", "deprecated"].contains(&key.as_str()));
        if let Some(from) = &package.resolved
            && !from.starts_with("http")
        {
            bail!("{folder} comes from {from}, not from a registry; bring it in as a [[source]]");
        }
        let listed = package.integrity.as_deref().unwrap_or_default();
        if listed.parse::<Integrity>().is_err() && !package.in_bundle {
            let integrity = releases::integrity(&package.remote(folder)?, listed, fetcher)?;
            entry.insert("integrity".into(), releases::in_npm_form(integrity).into());
        }
    }
    Ok(format!("{document:#}\n"))
}
