//! Text in a profile that names a folder of the launch.

use std::{ffi::OsString, fmt, path::Path, str::FromStr};

use crate::text::Invalid;

/// The folders that a template can name.
#[derive(Debug, Clone, Copy)]
pub struct Folders<'a> {
    pub root: &'a Path,
    pub home: &'a Path,
    pub tmp: &'a Path,
    pub workspace: &'a Path,
}

/// Text in which `${ACPACK_ROOT}`, `${HOME}`, `${TMPDIR}` and `${WORKSPACE}` stand for folders, and `$${` for `${`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template(String);

impl Template {
    pub fn expand(&self, folders: Folders) -> OsString {
        substitute(&self.0, folders).expect("a template is checked when it is parsed")
    }
}

fn substitute(text: &str, folders: Folders) -> Result<OsString, Invalid> {
    let mut expanded = OsString::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(literal) = before.strip_suffix('$') {
            expanded.push(literal);
            expanded.push("${");
            rest = after;
            continue;
        }
        expanded.push(before);
        let (folder, after) = match after.split_once('}') {
            Some(("ACPACK_ROOT", after)) => (folders.root, after),
            Some(("HOME", after)) => (folders.home, after),
            Some(("TMPDIR", after)) => (folders.tmp, after),
            Some(("WORKSPACE", after)) => (folders.workspace, after),
            _ => {
                let known = "${ACPACK_ROOT}, ${HOME}, ${TMPDIR} or ${WORKSPACE}";
                return Err(Invalid(format!(
                    "{text:?} names an unknown folder: use {known}, or $${{ for a plain ${{"
                )));
            }
        };
        expanded.push(folder);
        rest = after;
    }
    expanded.push(rest);
    Ok(expanded)
}

impl FromStr for Template {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        require!(!text.contains('\0'), "{text:?} has a NUL character");
        let nowhere = Path::new("");
        substitute(
            text,
            Folders {
                root: nowhere,
                home: nowhere,
                tmp: nowhere,
                workspace: nowhere,
            },
        )?;
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

serde_as_text!(Template);
