//! One name for each place.
//!
//! Most volumes ignore letter case and Unicode form, and firmlinks show `/Users` under `/System/Volumes/Data` too.
//! Seatbelt and the policy's checks both compare text, so each path is put as the kernel itself would name it.

use std::{
    ffi::OsString,
    fs, io,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags, getpath, open};

const DATA_VOLUME: &str = "/System/Volumes/Data";

/// `path` is absolute, exists, and passes through no link.
pub fn true_spelling(path: &Path) -> io::Result<PathBuf> {
    let spelled = if path.is_dir() {
        folder_name(path)?
    } else {
        // A file with hard links has several names, and opening a device may block. `realpath` mends the last name.
        let real = fs::canonicalize(path)?;
        let (folder, name) = real
            .parent()
            .zip(real.file_name())
            .ok_or(io::ErrorKind::NotFound)?;
        folder_name(folder)?.join(name)
    };
    if spelled.parent().is_some() && Path::new(DATA_VOLUME).starts_with(&spelled) {
        return Err(io::Error::other(
            "it holds every user's files under a second name; name a folder inside it",
        ));
    }
    Ok(spelled)
}

fn folder_name(folder: &Path) -> io::Result<PathBuf> {
    let opened = open(
        folder,
        OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    name_of(opened)
}

pub fn name_of(descriptor: impl std::os::fd::AsFd) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(getpath(descriptor)?.into_bytes()).into())
}
