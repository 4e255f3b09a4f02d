//! What npm does to a package's files as it installs them.

use std::collections::BTreeSet;

use acpack_format::PackPath;
use anyhow::Result;

use super::{
    archive::clean_path,
    platform::first_line,
    spool::Spool,
    tree::{Item, Items, Tree},
};
use crate::npm::lockfile::{Install, installed_name};

/// npm installs no links, and a `.gitignore` becomes the `.npmignore` of a folder that has none.
pub fn as_installed(items: Items) -> Result<Items> {
    let mut folders_with_npmignore = BTreeSet::new();
    for (path, _) in &items {
        if let (folder, ".npmignore") = path.split() {
            folders_with_npmignore.insert(folder.to_owned());
        }
    }
    let mut installed = Vec::with_capacity(items.len());
    for (path, item) in items {
        if matches!(item, Item::Link(_)) {
            continue;
        }
        match path.split() {
            (folder, ".gitignore") if folders_with_npmignore.contains(folder) => {}
            (folder, ".gitignore") => {
                installed.push((format!("{folder}/.npmignore").parse()?, item))
            }
            _ => installed.push((path, item)),
        }
    }
    Ok(installed)
}

/// Makes each declared program executable and links it in `.bin`. Of two with one name, the first keeps it.
pub fn link_bins(tree: &mut Tree, spool: &Spool, installs: &[Install]) -> Result<()> {
    for install in installs {
        let folder = &install.folder;
        let name = installed_name(folder.as_str());
        let modules = &folder.as_str()[..folder.as_str().len() - name.len()];
        for (command, relative) in &install.package.bin {
            let Some(relative) = clean_path(relative, 0)? else {
                continue;
            };
            let link: PackPath = format!("{modules}.bin/{command}").parse()?;
            if tree.contains(&link) {
                continue;
            }
            let Some(program) = tree.file_mut(&format!("{folder}/{relative}").parse()?) else {
                continue;
            };
            program.executable = true;
            let head = spool.head(program)?.unwrap_or_default();
            let first_line = first_line(&head);
            if first_line.starts_with(b"#!") && first_line.ends_with(b"\r") {
                let mut bytes = spool.read(program)?;
                bytes.remove(first_line.len() - 1);
                *program = spool.add_bytes(&bytes, true)?;
            }
            tree.insert(link, Item::Link(format!("../{name}/{relative}")))?;
        }
    }
    Ok(())
}
