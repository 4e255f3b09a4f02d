//! Writes a file of a catalog whole or not at all.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use acpack_format::{
    Catalog, Name,
    scratch::{self, Scratch},
};
use anyhow::{Context, Result};

/// Replaces the file at `path`, for the provider `name` of the catalog at `root`.
pub fn replace_file(root: &Path, name: &Name, path: &Path, bytes: &[u8]) -> Result<()> {
    // A sweep goes by name, so it keeps to the lock's folder: people choose the names under `manifests/`.
    let staging = root.join(Catalog::pins_path(name)).with_file_name("");
    write_and_rename(&staging, path, bytes)
        .with_context(|| format!("cannot write {}", path.display()))
}

fn write_and_rename(staging: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(staging)?;
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    scratch::sweep(staging);
    let scratch = Scratch::create(staging)?;
    let staged = scratch.path().join("new");
    let mut file = File::create_new(&staged)?;
    file.write_all(bytes)?;
    if let Ok(replaced) = fs::metadata(path) {
        file.set_permissions(replaced.permissions())?;
    }
    file.sync_all()?;
    fs::rename(staged, path)
}
