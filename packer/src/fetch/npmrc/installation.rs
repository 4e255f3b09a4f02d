//! The settings files that belong to this machine's npm. Building needs no npm, so there may be none.

use std::{
    env,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};

use crate::host_program;

/// The file in npm's own folder, in which Debian and Homebrew say where the global one is.
pub fn built_in_file() -> Option<PathBuf> {
    let script = host_program::find("npm").ok()?.canonicalize().ok()?;
    if !script.ends_with("bin/npm-cli.js") {
        return None;
    }
    Some(script.parent()?.with_file_name("npmrc"))
}

/// npm's `prefix` where no setting gives one.
pub fn default_prefix() -> Result<Option<PathBuf>> {
    if let Some(prefix) = env::var_os("PREFIX")
        && !prefix.is_empty()
    {
        return Ok(Some(prefix.into()));
    }
    let Ok(node) = host_program::find("node") else {
        return Ok(None);
    };
    let program = real_node(&node).with_context(|| {
        format!(
            "cannot learn from {} where npm's global settings are; name their file in npm_config_globalconfig",
            node.display()
        )
    })?;
    let Some(prefix) = program.ancestors().nth(2) else {
        return Ok(None);
    };
    let mut staged = env::var_os("DESTDIR").unwrap_or_default();
    staged.push(prefix);
    Ok(Some(staged.into()))
}

/// Node is asked where it is, because a version manager puts a shim in its place on `PATH`.
fn real_node(node: &Path) -> Result<PathBuf> {
    let output = host_program::command(node)
        .args(["--print", "process.execPath"])
        .env_remove("NODE_OPTIONS")
        .env_remove("NODE_EXTRA_CA_CERTS")
        .stdin(Stdio::null())
        .output()?;
    ensure!(output.status.success(), "it ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}
