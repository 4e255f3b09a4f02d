//! The folder of one launch: `run/acpack.tmp.XXXXXX/` in the state folder.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::DirBuilderExt,
    },
    path::{Path, PathBuf},
    thread,
};

use acpack_format::{
    Locations,
    scratch::{self, Scratch},
};

use crate::{
    host,
    policy::Layout,
    refusal::{Code, Refusal},
};

/// A socket's path has room for 107 bytes, of which pytest's folders and a short name take the rest.
const LONGEST_TMPDIR: usize = 36;

/// The folder in `state` that holds those of all launches.
pub fn launches(state: &Path) -> PathBuf {
    state.join("run")
}

/// Locked while it is in use, and removed when dropped.
pub struct LaunchFolder {
    pub layout: Layout,
    scratch: Scratch,
    _temporary: Option<Scratch>,
    /// Keeps the launch's cache from being removed.
    pub cache_lock: Option<File>,
    /// Keeps the launch's shared snapshot from being removed.
    pub snapshot_lock: Option<File>,
}

impl LaunchFolder {
    pub fn create(locations: &Locations) -> Result<Self, Refusal> {
        let state = host::state_folder(locations)?;
        Self::create_in(&state).map_err(|cause| {
            let remedy = "name a writable folder that has room and allows execution, with --state or ACPACK_STATE";
            Code::ScratchUnusable.because(format_args!("cannot use {}: {cause}; {remedy}", state.display()))
        })
    }

    fn create_in(state: &Path) -> io::Result<Self> {
        let scratch = Scratch::create(&launches(state))?;
        let path = host::paths::resolve(scratch.path())?.path;
        if !host::allows_execution(&path)? {
            return Err(io::Error::other(
                "it is mounted noexec (Docker's --tmpfs is, unless given exec)",
            ));
        }
        let mut layout = Layout::new(path);
        let mut temporary = None;
        if layout.tmp.as_os_str().len() > LONGEST_TMPDIR {
            temporary = host::TEMPORARY_FOLDERS.iter().find_map(create_short);
        }
        if let Some(folder) = &temporary {
            layout = layout.with_temporary(folder.path().to_owned());
        }
        for folder in [
            &layout.snapshot,
            &layout.trust,
            &layout.handed_in,
            &layout.shared_memory,
            &layout.private,
            &layout.tmp,
            &layout.runtime,
            &layout.sentinels,
        ] {
            DirBuilder::new().mode(0o700).create(folder)?;
        }
        Ok(Self {
            layout,
            scratch,
            _temporary: temporary,
            cache_lock: None,
            snapshot_lock: None,
        })
    }

    pub fn lock(&self) -> BorrowedFd<'_> {
        self.scratch.as_fd()
    }
}

/// A private folder in `parent`, if programs can be written and run there.
fn create_short(parent: &&str) -> Option<Scratch> {
    let parent = host::paths::resolve(parent.as_ref()).ok()?.path;
    if !host::allows_execution(&parent).ok()? {
        return None;
    }
    Scratch::create(&parent).ok()
}

/// The rename takes `folder` away whole. If the removal is cut short, the next launch sweeps up the rest.
pub fn discard(state: &Path, folder: &Path) -> io::Result<()> {
    let bin = Scratch::create(&launches(state))?;
    fs::rename(folder, bin.path().join("discarded"))?;
    scratch::remove_tree(bin.path())
}

/// Starts to remove the folders that killed launches left beside this one. If it ends first, the next carries on.
pub fn sweep_abandoned(layout: &Layout) {
    let folders = layout.random_folders().into_iter();
    let parents: Vec<PathBuf> = folders.map(|(own, _)| own.with_file_name("")).collect();
    // Without a thread to spare, the sweep is left to the next launch too.
    let _ = thread::Builder::new().spawn(move || {
        for parent in parents {
            scratch::sweep(&parent);
        }
    });
}
