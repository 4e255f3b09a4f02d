//! Finds pins that a catalog is meant to have but does not give. `pack gc` would remove their packs.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use acpack_format::{Catalog, Name};
use anyhow::{Context, Result, ensure};

const LAYOUT: &str =
    "a provider's pins belong in closures/NAME/pins.toml, as `pack lock` wrote them";

/// Fails if the catalog pins nothing, or has pins that are empty or in the wrong place.
pub fn require_sound_pins(catalog: &Catalog) -> Result<()> {
    let Catalog::Folder(root) = catalog else {
        return Ok(());
    };
    let mut wrong_folders = vec![root.clone(), root.join("manifests")];
    wrong_folders.extend(entries(&root.join("manifests"))?);
    let mut has_pin = false;
    for name in catalog.providers()? {
        has_pin |= !catalog.pins(&name)?.targets.is_empty();
    }
    for folder in wrong_folders {
        let path = folder.join("pins.toml");
        ensure!(!path.exists(), "{} is not read; {LAYOUT}", path.display());
    }
    for path in entries(&root.join("closures"))? {
        check_lock_folder(catalog, &path)?;
    }
    ensure!(
        has_pin,
        "{catalog} pins no pack; {LAYOUT}. To keep only the built-in catalog's packs, name no catalog"
    );
    Ok(())
}

/// All that is in `folder`, but for hidden files and notes.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listed => listed.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    let mut paths = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && !name.ends_with(".md") {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

fn check_lock_folder(catalog: &Catalog, path: &Path) -> Result<()> {
    let stray = || format!("{} is no provider's lock; {LAYOUT}", path.display());
    ensure!(path.is_dir(), stray());
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name: Name = name.parse().ok().with_context(stray)?;

    let pins_path = Catalog::pins_path(&name);
    let files = catalog.files_beneath(&pins_path.with_file_name(""))?;
    let has_toml = files
        .iter()
        .any(|file| file.extension().is_some_and(|ending| ending == "toml"));
    // A provider's first lock makes the folder before it writes the pins.
    if !has_toml && catalog.has_manifest(&name)? {
        return Ok(());
    }
    ensure!(
        !catalog.pins(&name)?.targets.is_empty(),
        "{} is missing or pins no pack; restore it, or remove its folder",
        catalog.locate(&pins_path).display()
    );
    Ok(())
}
