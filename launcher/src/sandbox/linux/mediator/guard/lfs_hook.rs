//! The one hook that appears in a guarded repository: the one by which Git LFS uploads large files.
//!
//! Git LFS installs it when it first runs in a repository. Without it, the user's later push from outside would
//! succeed and upload none. Its text is fixed, and the agent gains nothing by it: a line in `.gitattributes` already
//! makes the user's own `git status` run Git LFS, which then installs the hook.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::{AsFd, OwnedFd},
    path::Path,
};

use rustix::{
    fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, fchmod, mkdirat, openat, openat2, unlinkat},
    io::Errno,
};

use super::{
    entry::Status,
    judge::{is_protected, program_name},
    turn::Turn,
};
use crate::git::{
    guard::{Position, Role, is_linked},
    lfs::{STOCK_UPLOAD_HOOK, UPLOAD_HOOK},
};

const MODE: Mode = Mode::from_raw_mode(0o755);

/// Installs the hook if the new entry at `path` is a large file that Git LFS stores in a git directory.
pub fn install_if_due(turn: &Turn, path: &Path, position: &Position) -> io::Result<()> {
    let Some(directory) = &position.git_directory else {
        return Ok(());
    };
    let is_due = position.role == Role::Object
        && turn.shared.context.policy.protection.git_lfs
        && path.starts_with(directory.join("lfs"))
        && !is_linked(directory)
        && !is_protected(turn, &directory.join("hooks").join(UPLOAD_HOOK))
        && program_name(turn) == b"git-lfs\n";
    if !is_due {
        return Ok(());
    }
    match create_hook(directory) {
        Ok((hooks, file)) => fill(turn, file).inspect_err(|_| {
            let _ = unlinkat(hooks, UPLOAD_HOOK, AtFlags::empty());
        }),
        // The repository has a hook, or the user has put a link or a closed folder in the way.
        Err(Errno::EXIST | Errno::LOOP | Errno::NOTDIR | Errno::ACCESS) => Ok(()),
        Err(cause) => Err(cause.into()),
    }
}

/// Gives the hooks folder and the new, empty hook.
fn create_hook(git_directory: &Path) -> Result<(OwnedFd, File), Errno> {
    let as_folder = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let no_links = ResolveFlags::NO_SYMLINKS;
    let directory = openat2(CWD, git_directory, as_folder, Mode::empty(), no_links)?;
    match mkdirat(&directory, "hooks", MODE) {
        Ok(()) | Err(Errno::EXIST) => {}
        Err(cause) => return Err(cause),
    }
    let hooks = openat2(&directory, "hooks", as_folder, Mode::empty(), no_links)?;
    let as_new_file = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = openat(&hooks, UPLOAD_HOOK, as_new_file, Mode::RUSR)?;
    Ok((hooks, file.into()))
}

/// The hook becomes a program only once it is whole. It counts as the agent's, so that it can go with its repository.
fn fill(turn: &Turn, mut file: File) -> io::Result<()> {
    file.write_all(STOCK_UPLOAD_HOOK)?;
    fchmod(&file, MODE)?;
    let identity = Status::of(file.as_fd())?.identity;
    turn.shared.memory.note_made(identity);
    Ok(())
}
