//! The folders that the agent could write, and the only changes that the audit makes in them.
//!
//! Each change goes through a descriptor reached without following a link, so none lands outside the roots even
//! while another session is at work in them.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::{
        fd::AsFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    fcntl::{OFlag, openat, renameat},
    sys::stat::{FchmodatFlags, Mode, fchmodat, mkdirat},
    unistd::symlinkat,
};

use super::files::Item;

const SET_ASIDE: &str = ".set-aside-";

/// How the name of `path` starts once it is set aside. Random digits follow, so that no file can have named it.
///
/// The first dot hides it from a hook that runs every file of a folder.
pub fn aside_prefix(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Cut, so that a name of the greatest length cannot make the rename fail.
    format!(
        ".{}{SET_ASIDE}",
        String::from_iter(name.trim_start_matches('.').chars().take(48))
    )
}

pub fn is_set_aside(path: &Path) -> bool {
    path.file_name()
        .map(OsStr::to_string_lossy)
        .is_some_and(|name| name.starts_with('.') && name.contains(SET_ASIDE))
}

pub struct Roots {
    folders: Vec<PathBuf>,
    pub workspace: PathBuf,
    /// The agent's own, in which the user runs no git.
    pub home: PathBuf,
}

impl Roots {
    /// Keeps the outermost, which the agent cannot have moved.
    pub fn new(folders: &[PathBuf], workspace: &Path, home: &Path) -> Self {
        let mut roots: Vec<_> = folders
            .iter()
            .flat_map(fs::canonicalize)
            .filter(|root| root.is_dir())
            .collect();
        roots.sort();
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        Self {
            folders: roots,
            workspace: workspace.into(),
            home: home.into(),
        }
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    pub fn hold(&self, path: &Path) -> bool {
        self.folders.iter().any(|root| path.starts_with(root))
    }

    /// Renames what is at `path`, and gives its new place.
    pub fn set_aside(&self, path: &Path) -> io::Result<PathBuf> {
        let mut random = [0; 6];
        getrandom::getrandom(&mut random).map_err(|cause| io::Error::other(cause.to_string()))?;
        self.change(path, |folder, name| {
            let new_name = aside_prefix(path) + &const_hex::encode(random);
            renameat(folder, name, folder, new_name.as_str())?;
            Ok(path.with_file_name(new_name))
        })
    }

    /// Makes a file or a link where nothing is.
    pub fn create(&self, path: &Path, item: &Item) -> io::Result<()> {
        self.change(path, |folder, name| match item {
            Item::File { bytes, mode } => {
                let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
                let mut file = File::from(openat(folder, name, flags, Mode::S_IRUSR)?);
                file.write_all(bytes)?;
                file.set_permissions(Permissions::from_mode(*mode))
            }
            Item::Link(target) => Ok(symlinkat(target, folder, name)?),
            Item::Folder | Item::Opaque { .. } => Err(io::Error::other("no copy of it was kept")),
        })
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        if self.folders.iter().any(|root| root == path) {
            return fs::set_permissions(path, Permissions::from_mode(mode));
        }
        let (folder, name) = self.open_parent(path)?;
        let mode = Mode::from_bits_truncate(
            libc::mode_t::try_from(u64::from(mode)).map_err(io::Error::other)?,
        );
        Ok(fchmodat(
            folder.as_fd(),
            name,
            mode,
            FchmodatFlags::NoFollowSymlink,
        )?)
    }

    /// The agent may have made the folder read-only to keep its file there.
    fn change<T>(
        &self,
        path: &Path,
        act: impl FnOnce(&File, &OsStr) -> io::Result<T>,
    ) -> io::Result<T> {
        let (folder, name) = self.open_parent(path)?;
        let mode = folder.metadata()?.mode();
        let unlocked = mode & 0o200 == 0
            && folder
                .set_permissions(Permissions::from_mode(mode | 0o200))
                .is_ok();
        let outcome = act(&folder, name);
        if unlocked {
            folder.set_permissions(Permissions::from_mode(mode))?;
        }
        outcome
    }

    /// Makes the folders that are missing on the way.
    fn open_parent<'a>(&self, path: &'a Path) -> io::Result<(File, &'a OsStr)> {
        let beneath = self
            .folders
            .iter()
            .find_map(|root| Some((root, path.strip_prefix(root).ok()?)));
        let (root, relative) = beneath.ok_or(Errno::EXDEV)?;
        let mut names = relative.iter();
        let last = names.next_back().ok_or(Errno::EINVAL)?;
        let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let mut folder = File::open(root)?;
        for name in names {
            let open = || openat(&folder, name, flags, Mode::empty());
            folder = File::from(match open() {
                Err(Errno::ENOENT) => {
                    mkdirat(&folder, name, Mode::from_bits_truncate(0o755)).and_then(|()| open())
                }
                opened => opened,
            }?);
        }
        Ok((folder, last))
    }
}
