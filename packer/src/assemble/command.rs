//! Checks that a pack has its profile's command, and that the target can start it.

use acpack_format::typos::suggestion;
use acpack_format::{Closure, PackPath, Target};
use anyhow::{Result, anyhow, bail, ensure};

use super::{platform, spool::Spool, tree::Tree};

pub fn check(
    command: &PackPath,
    target: Target,
    closure: &Closure,
    tree: &Tree,
    spool: &Spool,
) -> Result<()> {
    let resolved = closure.resolve(command)?.parse().ok();
    let Some(blob) = resolved.and_then(|path| tree.file(&path)) else {
        let hint = hint_for(command, closure);
        bail!(
            "the command must be a file inside the pack, and there is no {command} for {target}{hint}"
        );
    };
    ensure!(
        blob.executable,
        "{command} is not executable; list it in `executable` where the files are made"
    );
    if let Some(head) = spool.head(blob)? {
        platform::check_startable(&head, target).map_err(|error| anyhow!("{command} {error}"))?;
    }
    Ok(())
}

/// What may have been meant by a command that the pack does not have.
fn hint_for(command: &PackPath, closure: &Closure) -> String {
    let (_, name) = command.split();
    for file in closure.files() {
        let (_, file_name) = file.path.split();
        if file_name == name {
            return format!("; did you mean `{}`?", file.path);
        }
    }
    if name.contains(' ') {
        return "; give each argument separately".into();
    }
    let paths = closure.files().map(|file| file.path.as_str());
    let similar = suggestion(command.as_str(), paths);
    if similar.is_empty() {
        return "; to use a program of the host, write a #! script that starts it".into();
    }
    similar
}
