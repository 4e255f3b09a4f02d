//! Configuration that an agent would load from outside its pack.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, ErrorKind, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use acpack_format::profile::RefusedConfig;
use serde::de::IgnoredAny;

use crate::refusal::{Code, Refusal};

const MAX_SETTINGS_BYTES: u64 = 4 << 20;

/// Looks for each refused file in the folders from `workspace` up to the nearest one with a `.git`.
pub fn check_configuration(refuse: &[RefusedConfig], workspace: &Path) -> Result<(), Refusal> {
    for rule in refuse {
        for folder in workspace.ancestors() {
            let path = folder.join(&rule.path);
            if let Some(objection) = objection(&path, &rule.keys) {
                return Err(Code::WorkspaceConfigRefused.because(format_args!(
                    "{} {objection}, and this agent would run what it names; move it away or use another workspace",
                    path.display()
                )));
            }
            if folder.join(".git").exists() {
                break;
            }
        }
    }
    Ok(())
}

/// Why the file at `path` is refused, if it is. With no `keys`, it is refused just for existing.
fn objection(path: &Path, keys: &[String]) -> Option<String> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            None
        }
        Err(error) => Some(format!("cannot be checked ({error})")),
        Ok(_) if keys.is_empty() => Some("exists".into()),
        Ok(_) => match top_level_keys(path) {
            Ok(present) => keys
                .iter()
                .find(|key| present.contains_key(*key))
                .map(|key| format!("sets {key:?}")),
            Err(cause) if cause.kind() == ErrorKind::FileTooLarge => Some(format!(
                "is over {} MiB, too large to check",
                MAX_SETTINGS_BYTES >> 20
            )),
            // The cause is left out: a parser's message can quote the file, which a link may have put anywhere.
            Err(_) => Some("cannot be read as a JSON object".into()),
        },
    }
}

fn top_level_keys(path: &Path) -> io::Result<BTreeMap<String, IgnoredAny>> {
    // The agent can put a FIFO or a link to a device here.
    if !path.metadata()?.is_file() {
        return Err(ErrorKind::InvalidInput.into());
    }
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)?;
    let text = io::read_to_string(file.take(MAX_SETTINGS_BYTES + 1))?;
    if text.len() as u64 > MAX_SETTINGS_BYTES {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(BTreeMap::new());
    }
    Ok(serde_json::from_str(text)?)
}
