//! Package caches that outlast a launch: `caches/NAME/` in the state folder.
//!
//! Only `files/` in it is granted, so no agent can replace that folder, and the launcher reads nothing beneath it. Each
//! launch holds a shared lock on the cache's folder, and removal takes it exclusively.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use acpack_format::scratch;

use super::launch_folder::discard;
use crate::{
    host::paths::names_in,
    policy::SessionId,
    refusal::{Code, OrRefuse, Refusal},
};

const CACHES: &str = "caches";

/// A cache, which need not exist yet.
pub struct Cache {
    pub name: String,
    state: PathBuf,
}

impl Cache {
    pub fn new(name: &str, state: &Path) -> Result<Self, Refusal> {
        // A cache is named as a session is.
        if let Err(rule) = name.parse::<SessionId>() {
            return Err(Code::GrantRefused.because(format_args!("{name:?} names no cache: {rule}")));
        }
        Ok(Self {
            name: name.to_owned(),
            state: state.to_owned(),
        })
    }

    /// The existing caches, in the order of their names.
    pub fn all(state: &Path) -> Vec<Self> {
        let mut names = names_in(&state.join(CACHES));
        names.sort();
        let caches = names.iter().map(|name| Self::new(name, state));
        caches.flatten().collect()
    }

    fn folder(&self) -> PathBuf {
        self.state.join(CACHES).join(&self.name)
    }

    pub fn files(&self) -> PathBuf {
        self.folder().join("files")
    }

    pub fn is_in_use(&self) -> bool {
        matches!(scratch::claim(&self.folder()), Ok(None))
    }

    /// Creates the cache if need be. It cannot be removed while the result is open.
    pub fn open(&self) -> Result<File, Refusal> {
        let name = &self.name;
        self.lock_shared()
            .or_refuse(Code::ScratchUnusable, format_args!("open the cache {name}"))
    }

    fn lock_shared(&self) -> io::Result<File> {
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o700);
        loop {
            builder.create(self.folder())?;
            let lock = match File::open(self.folder()) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            lock.lock_shared()?;
            // The cache may have been removed before the lock was taken.
            let locked_inode = lock.metadata()?.ino();
            if fs::metadata(self.folder()).is_ok_and(|named| named.ino() == locked_inode) {
                builder.create(self.files())?;
                // An earlier agent may have closed the folder to its owner.
                fs::set_permissions(self.files(), Permissions::from_mode(0o700))?;
                return Ok(lock);
            }
        }
    }

    pub fn remove(&self) -> Result<(), Refusal> {
        let name = &self.name;
        if !self.folder().exists() {
            let problem = format!("there is no cache {name}; see: launcher caches list");
            return Err(Code::CacheUnknown.because(problem));
        }
        let step = format!("remove the cache {name}");
        let Some(_lock) = scratch::claim(&self.folder()).or_refuse(Code::ScratchUnusable, &step)?
        else {
            let problem = format!("a launch is using the cache {name}; end it first");
            return Err(Code::CacheInUse.because(problem));
        };
        discard(&self.state, &self.folder()).or_refuse(Code::ScratchUnusable, &step)
    }
}
