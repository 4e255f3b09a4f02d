//! Following a path to where it really leads, and noting the links on the way.

use std::{
    cell::LazyCell,
    fs, io,
    path::{Component, Path},
};

use rustix::io::Errno;

use super::os::spelling::true_spelling;
use crate::{
    git::files,
    policy::{Link, ResolvedPath},
};

/// The kernel's own limit.
pub const MAX_LINKS: usize = 40;
const MAX_SMALL_FILE_BYTES: u64 = (64 << 10) - 1;

pub fn resolve(path: &Path) -> io::Result<ResolvedPath> {
    resolve_from(&ResolvedPath::default(), &std::path::absolute(path)?)
}

/// Says why the caller's `path` could not be resolved.
pub fn not_found(path: &Path, cause: &io::Error) -> String {
    let mut problem = format!("cannot be found: {cause}");
    if path.starts_with("~") {
        problem += "; only a shell expands ~ in an argument, so write the full path";
    }
    problem
}

/// As [`resolve`], but a path that does not exist is taken as it is written.
pub fn resolve_if_present(path: &Path) -> ResolvedPath {
    resolve(path).unwrap_or_else(|_| ResolvedPath::direct(path))
}

pub fn resolve_from(start: &ResolvedPath, path: &Path) -> io::Result<ResolvedPath> {
    let mut resolved = start.clone();
    walk(&mut resolved, path)?;
    resolved.path = true_spelling(&resolved.path)?;

    let is_text = |path: &Path| path.to_str().is_some();
    let links_are_text = resolved
        .links
        .iter()
        .all(|link| is_text(&link.location) && is_text(&link.target));
    if !is_text(&resolved.path) || !links_are_text {
        return Err(io::Error::other("its path is not UTF-8"));
    }
    Ok(resolved)
}

fn walk(resolved: &mut ResolvedPath, path: &Path) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.path.pop();
            }
            Component::RootDir | Component::Prefix(_) => resolved.path.push(component),
            Component::Normal(name) => {
                let target = match fs::read_link(resolved.path.join(name)) {
                    Ok(target) => target,
                    Err(not_a_link) if not_a_link.kind() == io::ErrorKind::InvalidInput => {
                        resolved.path.push(name);
                        continue;
                    }
                    Err(cause) => return Err(cause),
                };
                if resolved.links.len() == MAX_LINKS {
                    return Err(Errno::LOOP.into());
                }
                let location = true_spelling(&resolved.path)?.join(name);
                resolved.links.push(Link {
                    location,
                    target: target.clone(),
                });
                walk(resolved, &target)?;
            }
        }
    }
    Ok(())
}

/// The existing paths that `patterns` name from `start`. A pattern's last name may end in `*`.
pub fn matching(start: &ResolvedPath, patterns: &[&str]) -> Vec<ResolvedPath> {
    let mut found = Vec::new();
    // Each launch looks for hundreds of paths, so neighbours share the walk to their folder, and its listing.
    for neighbours in patterns.chunk_by(|one, next| split(one).0 == split(next).0) {
        let (folder_name, _) = split(neighbours[0]);
        let mut folder = start.clone();
        if walk(&mut folder, folder_name.as_ref()).is_err() {
            continue;
        }
        let listing = LazyCell::new(|| names_in(&folder.path));
        for pattern in neighbours {
            let (_, last_name) = split(pattern);
            let names = match last_name.strip_suffix('*') {
                Some(prefix) => listing
                    .iter()
                    .map(String::as_str)
                    .filter(|name| name.starts_with(prefix))
                    .collect(),
                None => vec![last_name],
            };
            found.extend(
                names
                    .iter()
                    .filter_map(|name| resolve_from(&folder, name.as_ref()).ok()),
            );
        }
    }
    found
}

/// A pattern's folder and its last name.
fn split(pattern: &str) -> (&str, &str) {
    pattern.rsplit_once('/').unwrap_or(("", pattern))
}

pub fn names_in(folder: &Path) -> Vec<String> {
    list(folder, |_| true)
}

/// The names of the symbolic links in `folder`.
pub fn links_in(folder: &Path) -> Vec<String> {
    list(folder, |entry| {
        entry.file_type().is_ok_and(|kind| kind.is_symlink())
    })
}

fn list(folder: &Path, is_wanted: impl Fn(&fs::DirEntry) -> bool) -> Vec<String> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter(is_wanted)
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}

/// The text of a small regular file. An agent may have put anything in its place, such as a FIFO.
pub fn read_small_file(path: &Path) -> Option<String> {
    String::from_utf8(files::read_at_most(path, MAX_SMALL_FILE_BYTES)?).ok()
}
