//! The files that the launcher writes into the private home.
//!
//! The agent can tamper with a kept home, so whatever stands in the way is replaced and no link is followed.
//! No process of an earlier launch is alive to race with this, since the session's lock outlasts them all.

use std::{
    collections::HashMap,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use acpack_format::{Profile, scratch::remove_tree};

use crate::{
    git::{self, Content},
    policy::{Layout, XDG_FOLDERS},
    refusal::{Code, OrRefuse, Refusal},
};

const OWNER_ALL: u32 = 0o700;

pub fn populate_home(
    layout: &Layout,
    profile: &Profile,
    git: &git::Settings,
) -> Result<(), Refusal> {
    let home = &layout.home;
    write_all(layout, profile, git).or_refuse(
        Code::ScratchUnusable,
        format_args!("write the private home {}", home.display()),
    )
}

fn write_all(layout: &Layout, profile: &Profile, git: &git::Settings) -> io::Result<()> {
    let home = &layout.home;
    for (_, folder) in XDG_FOLDERS {
        make_folders(home, folder.as_ref())?;
    }
    write_git_files(home, git)?;
    // Before version 11, pnpm's variable for this is one that npm warns about.
    let store = serde_json::to_string(&layout.pnpm_store())?;
    write_file(
        home,
        ".config/pnpm/rc".as_ref(),
        &format!("store-dir={store}\n"),
    )?;
    for (path, text) in &profile.home {
        write_file(home, path.as_ref(), text)?;
    }
    Ok(())
}

fn write_git_files(home: &Path, git: &git::Settings) -> io::Result<()> {
    remove_tree(&home.join(git::COPIES_FOLDER))?;
    let mut programs = Programs::default();
    for (relative, content) in &git.files {
        let path = clear(home, relative)?;
        match content {
            Content::File {
                bytes,
                executable: false,
            } => create(&path, bytes, false)?,
            Content::File {
                bytes,
                executable: true,
            } => programs.create(path, bytes)?,
            Content::Link(target) => symlink(target, path)?,
        }
    }
    Ok(())
}

/// The programs that have been written, by their text. Many hooks have the same text, and a link costs less than a file.
#[derive(Default)]
struct Programs<'a>(HashMap<&'a [u8], PathBuf>);

impl<'a> Programs<'a> {
    fn create(&mut self, path: PathBuf, bytes: &'a [u8]) -> io::Result<()> {
        // Some file systems have no hard links.
        if let Some(twin) = self.0.get(bytes)
            && fs::hard_link(twin, &path).is_ok()
        {
            return Ok(());
        }
        create(&path, bytes, true)?;
        self.0.insert(bytes, path);
        Ok(())
    }
}

fn write_file(home: &Path, relative: &Path, text: &str) -> io::Result<()> {
    create(&clear(home, relative)?, text.as_bytes(), false)
}

/// Makes room for a new file, and returns its full path.
pub(super) fn clear(home: &Path, relative: &Path) -> io::Result<PathBuf> {
    make_folders(home, relative.parent().unwrap_or(relative))?;
    let path = home.join(relative);
    remove_tree(&path)?;
    Ok(path)
}

fn create(path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
    let mode = if executable { 0o777 } else { 0o666 };
    let mut options = File::options();
    options.write(true).create_new(true).mode(mode);
    options.open(path)?.write_all(bytes)
}

pub(super) fn make_folders(home: &Path, relative: &Path) -> io::Result<()> {
    let mut path = home.to_owned();
    make_folder(&path)?;
    for name in relative {
        path.push(name);
        make_folder(&path)?;
    }
    Ok(())
}

pub(super) fn make_folder(path: &Path) -> io::Result<()> {
    let Ok(existing) = fs::symlink_metadata(path) else {
        return fs::create_dir(path);
    };
    if !existing.is_dir() {
        fs::remove_file(path)?;
        return fs::create_dir(path);
    }
    reopen_to_owner(path, &existing)
}

/// Gives the owner all rights to `path` again, if `found` says that it is a folder which lacks some.
pub(super) fn reopen_to_owner(path: &Path, found: &fs::Metadata) -> io::Result<()> {
    if found.is_dir() && found.permissions().mode() & OWNER_ALL != OWNER_ALL {
        fs::set_permissions(path, Permissions::from_mode(OWNER_ALL))?;
    }
    Ok(())
}
