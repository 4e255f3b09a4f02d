//! What npm does to a package's files as it installs them.

use std::collections::BTreeSet;

use acpack_format::PackPath;
use anyhow::Result;

use super::lockfile::{Install, installed_name};
use crate::assemble::{Item, Spool, Tree, clean_path};

/// npm installs no links, and a `.gitignore` becomes the `.npmignore` of a folder that has none.
pub fn as_installed(items: Vec<(PackPath, Item)>) -> Result<Vec<(PackPath, Item)>> {
    let ignore_files = items
        .iter()
        .map(|(path, _)| path.split())
        .filter(|(_, name)| *name == ".npmignore");
    let have_own: BTreeSet<String> = ignore_files.map(|(folder, _)| folder.to_owned()).collect();
    let mut installed = Vec::with_capacity(items.len());
    for (path, item) in items
        .into_iter()
        .filter(|(_, item)| matches!(item, Item::File(_)))
    {
        match path.split() {
            (folder, ".gitignore") if have_own.contains(folder) => {}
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
    for Install {
        folder, package, ..
    } in installs
    {
        let name = installed_name(folder.as_str());
        let modules = &folder.as_str()[..folder.as_str().len() - name.len()];
        for (command, relative) in &package.bin {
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
            let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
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
