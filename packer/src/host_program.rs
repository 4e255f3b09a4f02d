//! Starts this machine's programs so that the working directory, which an agent may have written, has no say.

use std::{
    env, io,
    path::{Path, PathBuf},
    process::Command,
};

use nix::unistd::{AccessFlags, access};

/// The program of this name on `PATH`. A relative folder is passed over, since it leads into the working directory.
pub fn find(name: &str) -> io::Result<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    for folder in env::split_paths(&folders) {
        let path = folder.join(name);
        if path.is_absolute() && path.is_file() && access(&path, AccessFlags::X_OK).is_ok() {
            return Ok(path);
        }
    }
    Err(io::ErrorKind::NotFound.into())
}

/// The program starts in `/`, because a version manager's shim would obey its own files in the working directory.
pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir("/");
    command
}
