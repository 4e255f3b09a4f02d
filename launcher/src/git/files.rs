//! Reading files that may be anything: links, pipes, or very large.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Read,
    os::unix::{ffi::OsStrExt, fs::OpenOptionsExt},
    path::{Component, Path, PathBuf},
};

pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// The content of a regular file of a sane size. It never waits for a writer.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    read_at_most(path, MAX_FILE_BYTES)
}

/// As [`read`], for a file of at most `limit` bytes.
pub fn read_at_most(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let status = fs::metadata(path).ok()?;
    if !status.is_file() || status.len() > limit {
        return None;
    }
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)
        .ok()?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// `base/relative`, if no link lies on the way. A link such as `/proc/self/cwd` leads elsewhere for each reader.
pub fn without_links(base: &Path, relative: &Path) -> Option<PathBuf> {
    if relative.as_os_str().len() >= libc::PATH_MAX as usize {
        return None;
    }
    let mut path = base.to_owned();
    for component in relative.components() {
        step(&mut path, component);
        if path.is_symlink() {
            return None;
        }
    }
    Some(path)
}

/// Moves a path that has no link in it by one component.
pub fn step(path: &mut PathBuf, component: Component) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => {
            path.pop();
        }
        _ => path.push(component),
    }
}

/// The plain names that follow any leading `..`. Nothing if `relative` has another form.
pub fn after_climb(relative: &Path) -> Option<PathBuf> {
    let rest: PathBuf = relative
        .components()
        .skip_while(|step| *step == Component::ParentDir)
        .collect();
    let only_descends = rest
        .components()
        .all(|step| matches!(step, Component::Normal(_)));
    only_descends.then_some(rest)
}
