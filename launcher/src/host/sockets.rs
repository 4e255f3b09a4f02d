//! The UNIX sockets that the caller names.

use std::{
    env,
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
};

use super::paths::resolve;
use crate::{
    policy::{HostFacts, Origin, Permissions},
    refusal::{Code, Refusal},
};

/// Adds the sockets of `--allow-socket` to `facts`, and refuses one that is granted as a file.
pub fn gather(permissions: &Permissions, facts: &mut HostFacts) -> Result<(), Refusal> {
    for origin in [Origin::AllowRead, Origin::AllowWrite] {
        if let Some(path) = facts.paths_of(origin).find(|path| is_socket(path)) {
            let problem = format_args!("is a socket; use --allow-socket {}", path.display());
            return Err(origin.refuse(path, problem));
        }
    }
    for path in &permissions.allow_socket {
        let refuse = |problem: &str| {
            Code::GrantRefused.because(format_args!("--allow-socket {} {problem}", path.display()))
        };
        let socket = resolve(path).map_err(|cause| {
            refuse(&format!(
                "cannot be found: {cause}; start its service first"
            ))
        })?;
        if !is_socket(&socket.path) {
            return Err(refuse("is not a socket; name the socket's own file"));
        }
        facts.sockets.push(socket);
    }
    if !facts.sockets.is_empty() {
        let is_granted = |path: &PathBuf| facts.sockets.iter().any(|socket| socket.path == *path);
        facts.ssh_agent = ssh_agent().filter(is_granted);
    }
    Ok(())
}

fn ssh_agent() -> Option<PathBuf> {
    let path = env::var_os("SSH_AUTH_SOCK")?;
    Some(resolve(path.as_ref()).ok()?.path)
}

fn is_socket(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|status| status.file_type().is_socket())
}
