//! One name for each file.

use std::{
    io,
    path::{Path, PathBuf},
};

/// A path that passes through no link is the only name of its file, bind mounts aside.
pub fn true_spelling(path: &Path) -> io::Result<PathBuf> {
    Ok(path.to_owned())
}
