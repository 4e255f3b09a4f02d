//! Applies a `[[patch]]`.

use acpack_format::Digest;
use anyhow::{Context, Result, anyhow, ensure};

use super::{spool::Spool, tree::Tree};
use crate::manifest::Patch;

pub fn apply(patch: &Patch, tree: &mut Tree, spool: &Spool) -> Result<()> {
    let path = &patch.path;
    let blob = tree
        .file_mut(path)
        .with_context(|| format!("the pack has no file {path} to patch"))?;
    let found = blob.hashed.sha256;
    if let Some(before) = patch.before {
        ensure!(
            found == before,
            "{path} is {found}, not {before}; review the patch against it and update `before`"
        );
    }
    let mut text = String::from_utf8(spool.read(blob)?)
        .ok()
        .with_context(|| format!("{path} is not UTF-8 text"))?;
    for (number, edit) in (1..).zip(&patch.edits) {
        text = edit.apply(&text).map_err(|count| {
            anyhow!("the text of edit {number} occurs {count} times in {path}; it must occur once")
        })?;
    }
    let result = Digest::of(text.as_bytes());
    ensure!(
        patch.before.is_some() && patch.after == Some(result),
        "the patch of {path} does not have the pins of its edits; if they are as you want them, set\n  \
         before = \"{found}\"\n  after = \"{result}\""
    );
    *blob = spool.add_bytes(text.as_bytes(), blob.executable)?;
    Ok(())
}
