//! The settings files that belong to this machine's npm. Building needs no npm, so there may be none.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// The file in npm's own folder, in which Debian and Homebrew say where the global one is.
pub fn built_in_file() -> Option<PathBuf> {
    let script = on_path("npm")?.canonicalize().ok()?;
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
    let Some(node) = on_path("node") else {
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
    // A version manager would obey its own files in the working directory, which an agent may have written.
    let output = Command::new(node)
        .args(["--print", "process.execPath"])
        .current_dir("/")
        .env_remove("NODE_OPTIONS")
        .env_remove("NODE_EXTRA_CA_CERTS")
        .stdin(Stdio::null())
        .output()?;
    ensure!(output.status.success(), "it ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}

/// A relative folder on `PATH` is passed over, since it leads into the working directory.
fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_absolute() && path.is_file())
}
