//! The npm packages in a stored pack, as their own `package.json` files describe them.

use std::{collections::BTreeMap, os::unix::fs::FileExt};

use acpack_format::{Closure, Digest, StoredPack};
use anyhow::{Result, ensure};
use serde_json::Value;

use crate::package_id::package_folder;

const MAX_PACKAGE_JSON_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub license: Option<String>,
}

/// The packages of a pack, by the folder that each is installed in.
pub fn packages(pack: &StoredPack, closure: &Closure) -> Result<BTreeMap<String, Package>> {
    let mut packages = BTreeMap::new();
    let mut position = 0;
    for file in closure.files() {
        let (folder, name) = file.path.split();
        if name == "package.json"
            && package_folder(file.path.as_str()) == Some(folder)
            && file.size <= MAX_PACKAGE_JSON_BYTES
        {
            let mut bytes = vec![0; usize::try_from(file.size)?];
            let whole = pack.contents().read_exact_at(&mut bytes, position).is_ok()
                && Digest::of(&bytes) == file.sha256;
            ensure!(
                whole,
                "the pack is damaged: {} does not match its digest",
                file.path
            );
            if let Some(package) = describe(&bytes) {
                packages.insert(folder.to_owned(), package);
            }
        }
        position += file.size;
    }
    Ok(packages)
}

fn describe(json: &[u8]) -> Option<Package> {
    let json = str::from_utf8(json).ok()?.trim_start_matches('\u{feff}');
    let fields: Value = serde_json::from_str(json).ok()?;
    let text = |pointer: &str| Some(fields.pointer(pointer)?.as_str()?.to_owned());
    let license = ["/license", "/license/type", "/licenses/0/type"]
        .into_iter()
        .find_map(text);
    Some(Package {
        name: text("/name")?,
        version: text("/version")?,
        license,
    })
}
