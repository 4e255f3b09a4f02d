//! The folder of one launch: `run/acpack.tmp.XXXXXX/` in the state folder.

use std::{
    fs::DirBuilder,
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

/// The folder in `state` that holds those of all launches.
pub fn launches(state: &Path) -> PathBuf {
    state.join("run")
}

/// Locked while it is in use, and removed when dropped.
pub struct LaunchFolder {
    pub layout: Layout,
    scratch: Scratch,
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
        let layout = Layout::new(path);
        for folder in [
            &layout.snapshot,
            &layout.trust,
            &layout.handed_in,
            &layout.private,
            &layout.tmp,
            &layout.runtime,
            &layout.sentinels,
        ] {
            DirBuilder::new().mode(0o700).create(folder)?;
        }
        Ok(Self { layout, scratch })
    }

    pub fn lock(&self) -> BorrowedFd<'_> {
        self.scratch.as_fd()
    }
}

/// Starts to remove the folders that killed launches left beside this one. If it ends first, the next carries on.
pub fn sweep_abandoned(layout: &Layout) {
    let launches = layout.scratch.with_file_name("");
    // Without a thread to spare, the sweep is left to the next launch too.
    let _ = thread::Builder::new().spawn(move || scratch::sweep(&launches));
}
