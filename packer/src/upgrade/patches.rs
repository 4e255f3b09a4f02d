//! Tries each patch on the new release, and pins those that still apply.

use std::{collections::BTreeMap, path::Path};

use acpack_format::{Digest, PackPath};
use anyhow::{Result, bail};
use toml_edit::{DocumentMut, Item};

use super::{
    document,
    files::{BothReleases, Files},
    review::{Finding, Review},
    upstream,
};
use crate::{manifest::Patch, package_id::package_folder, terminal};

/// The most of an edit's text that a message quotes.
const MAX_QUOTED: usize = 100;

/// A patch that applies to the new release.
struct Applied {
    /// Where the file is now.
    path: PackPath,
    before: Digest,
    after: Digest,
}

/// Reviews the patches for one target whose positions are in `pending`, and takes them out of it.
pub fn review(
    patches: &[&Patch],
    pending: &mut Vec<usize>,
    releases: &BothReleases,
    manifest: &mut DocumentMut,
    review: &mut Review,
) {
    // A later patch of the same file starts from the result of an earlier one.
    let mut patched = BTreeMap::new();
    for (index, patch) in patches.iter().enumerate() {
        if !patch.is_for(releases.target) {
            continue;
        }
        let outcome = apply(patch, &releases.new, &mut patched);
        if !pending.contains(&index) {
            continue;
        }
        pending.retain(|&other| other != index);
        let message = match &outcome {
            Ok(applied) if applied.path != patch.path => {
                format!(
                    "the file is now {}, and every edit applies to it",
                    applied.path
                )
            }
            Ok(_) if patch.before.is_none() => {
                "the patch has no digests yet, and every edit applies".to_owned()
            }
            Ok(applied) if patch.before != Some(applied.before) => {
                "the file has changed, and every edit still applies".to_owned()
            }
            Ok(applied) if patch.after != Some(applied.after) => {
                "the edits have changed, and each applies".to_owned()
            }
            Ok(_) => continue,
            Err(error) => format!("{error:#}"),
        };
        let mut new_path = &patch.path;
        if let Ok(applied) = &outcome {
            pin(&mut manifest["patch"][index], patch, applied);
            new_path = &applied.path;
        }
        review.findings.push(Finding {
            subject: format!("patch {}", patch.path),
            needs_edit: outcome.is_err(),
            message,
            diff: upstream_changes(patch, new_path, releases),
        });
    }
}

fn apply(
    patch: &Patch,
    files: &Files,
    patched: &mut BTreeMap<PackPath, String>,
) -> Result<Applied> {
    let mut path = patch.path.clone();
    if files.tree.file(&path).is_none() {
        path = new_place(patch, files)?;
    }
    let original = match patched.remove(&path) {
        Some(text) => text,
        None => files.text(&path)?.unwrap_or_default(),
    };
    let result = edited(patch, &original)?;
    let applied = Applied {
        path: path.clone(),
        before: Digest::of(original.as_bytes()),
        after: Digest::of(result.as_bytes()),
    };
    patched.insert(path, result);
    Ok(applied)
}

/// The text after the patch. The error names every edit that does not apply.
fn edited(patch: &Patch, original: &str) -> Result<String> {
    let mut text = original.to_owned();
    let mut misses = String::new();
    for (number, edit) in (1..).zip(&patch.edits) {
        match edit.apply(&text) {
            Ok(result) => text = result,
            Err(count) => {
                let first_line = edit.find.trim().lines().next().unwrap_or_default();
                let quoted: String = first_line.chars().take(MAX_QUOTED).collect();
                misses += &format!("\n  the text of edit {number} occurs {count} times: {quoted}");
            }
        }
    }
    if !misses.is_empty() {
        bail!(
            "it no longer applies. Change or remove each edit whose text does not occur once:{misses}"
        );
    }
    Ok(text)
}

/// Where a file that is gone has moved to: bundlers name their chunks anew in each release.
///
/// That is the only file of its package and kind to which every edit applies.
fn new_place(patch: &Patch, files: &Files) -> Result<PackPath> {
    let package = package_folder(patch.path.as_str());
    let extension = Path::new(patch.path.as_str()).extension();
    let mut places = Vec::new();
    for path in files.tree.paths() {
        if package_folder(path.as_str()) == package
            && Path::new(path.as_str()).extension() == extension
            && let Ok(Some(text)) = files.text(path)
            && edited(patch, &text).is_ok()
        {
            places.push(path.to_string());
        }
    }
    match places.as_slice() {
        [only] => Ok(only.parse()?),
        [] => bail!(
            "the file is gone, and its edits apply to no other. Change `path` and the edits, or remove the patch"
        ),
        several => bail!(
            "the file is gone, and its edits apply to several others. Set `path` to the one that the agent loads:{}",
            terminal::listed(several)
        ),
    }
}

fn pin(table: &mut Item, patch: &Patch, applied: &Applied) {
    if applied.path != patch.path {
        document::set_text(&mut table["path"], applied.path.as_str());
    }
    document::set_text(&mut table["before"], &applied.before.to_string());
    document::set_text(&mut table["after"], &applied.after.to_string());
}

fn upstream_changes(patch: &Patch, new_path: &PackPath, releases: &BothReleases) -> Vec<String> {
    let Ok(Some(new)) = releases.new.text(new_path) else {
        return Vec::new();
    };
    let old_files = match releases.old() {
        Ok(files) => files,
        Err(error) => {
            return vec![format!(
                "(the old release cannot be had for a diff: {error:#})"
            )];
        }
    };
    match old_files.text(&patch.path) {
        Ok(Some(old)) => upstream::changes_around(&old, &new, &patch.edits),
        _ => vec!["(the old release has no such file to compare with)".into()],
    }
}
