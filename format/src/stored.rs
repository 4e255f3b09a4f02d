//! A pack as it is stored: five read-only files in a folder named by its address.
//!
//! | File | Holds | Checked against |
//! |---|---|---|
//! | `pack.json` | the description | the address |
//! | `profile.json` | the profile | the description |
//! | `closure.json` | the closure | the description |
//! | `contents` | each file's bytes, end to end, in closure order | the closure |
//! | `hints` | each file's hash hints, in the same order | the contents |

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    os::{fd::BorrowedFd, unix::fs::OpenOptionsExt},
    path::{Path, PathBuf},
};

use nix::fcntl::OFlag;
use serde::de::DeserializeOwned;

use crate::{
    closure::{Closure, MAX_CLOSURE_BYTES},
    description::Description,
    digest::Digest,
    error::{PackError, reading},
    hash::{Hint, hint_count},
    profile::Profile,
    tree::Tree,
    verify,
};

pub const DESCRIPTION: &str = "pack.json";
pub const PROFILE: &str = "profile.json";
pub const CLOSURE: &str = "closure.json";
pub const CONTENTS: &str = "contents";
pub const HINTS: &str = "hints";
pub const PARTS: [&str; 5] = [DESCRIPTION, PROFILE, CLOSURE, HINTS, CONTENTS];

pub const MAX_DESCRIPTION_BYTES: u64 = 4 << 10;
pub const MAX_PROFILE_BYTES: u64 = 1 << 20;

/// A stored pack whose description and profile match its address. Its files are not yet verified.
#[derive(Debug)]
pub struct StoredPack {
    pub address: Digest,
    pub description: Description,
    pub profile: Profile,
    folder: PathBuf,
    // These files are open from the start, so that removing the pack does not disturb a pass that has begun.
    closure: File,
    hints: File,
    contents: File,
}

impl StoredPack {
    /// Opens the pack in `folder`, believing only `address`.
    pub fn open(folder: &Path, address: Digest) -> Result<Self, PackError> {
        for entry in fs::read_dir(folder).map_err(reading(folder))? {
            let name = entry.map_err(reading(folder))?.file_name();
            if !PARTS.iter().any(|part| name == *part) {
                return Err(PackError::Damaged(format!(
                    "{name:?} does not belong in it"
                )));
            }
        }
        let description: Description =
            read_json(folder, DESCRIPTION, MAX_DESCRIPTION_BYTES, address)?;
        Ok(Self {
            address,
            profile: read_json(folder, PROFILE, MAX_PROFILE_BYTES, description.profile)?,
            description,
            folder: folder.to_owned(),
            closure: open_part(folder, CLOSURE)?,
            hints: open_part(folder, HINTS)?,
            contents: open_part(folder, CONTENTS)?,
        })
    }

    pub(crate) fn moved_to(self, folder: PathBuf) -> Self {
        Self { folder, ..self }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The stored contents, unverified.
    pub fn contents(&self) -> &File {
        &self.contents
    }

    /// The closure, checked against the description.
    pub fn closure(&self) -> Result<Closure, PackError> {
        let json = read_part(&self.closure, &self.folder, CLOSURE, MAX_CLOSURE_BYTES)?;
        check_digest(&json, CLOSURE, self.description.closure)?;
        Closure::from_json(&json).map_err(|cause| PackError::Damaged(format!("{CLOSURE}: {cause}")))
    }

    /// Verifies every byte.
    pub fn verify(&self) -> Result<Closure, PackError> {
        self.begin()?.pass(None)
    }

    /// Checks everything except the contents. Hashing those, on every core, is left to the [`Verification`].
    pub fn begin(&self) -> Result<Verification, PackError> {
        let closure = self.closure()?;
        let hint_bytes = closure.files().map(|file| hint_count(file.size) * 32).sum();
        let hints = read_part(&self.hints, &self.folder, HINTS, hint_bytes)?;
        check_size(HINTS, hints.len() as u64, hint_bytes)?;
        let path = self.folder.join(CONTENTS);
        let contents_bytes = self.contents.metadata().map_err(reading(&path))?.len();
        check_size(CONTENTS, contents_bytes, closure.total_bytes())?;
        let contents = self.contents.try_clone().map_err(reading(&path))?;
        Ok(Verification {
            closure,
            hints,
            contents,
            path,
        })
    }
}

/// A pack whose contents are still to be verified.
pub struct Verification {
    closure: Closure,
    hints: Vec<u8>,
    contents: File,
    path: PathBuf,
}

impl Verification {
    /// Verifies every byte while it writes the files into `folder`, which is empty and nobody else's.
    /// After an error the folder holds unverified bytes, and the caller must discard it.
    pub fn copy_into(self, folder: BorrowedFd) -> Result<Closure, PackError> {
        self.pass(Some(folder))
    }

    /// Verifies every byte of an earlier copy in `folder`, with its modes and links, and that it has no other name.
    /// The stored contents are not read.
    pub fn check_copy(&self, folder: BorrowedFd) -> Result<(), PackError> {
        let source = verify::Source::Tree(folder);
        verify::pass(&self.closure, self.hints(), source, None)
    }

    pub fn closure(&self) -> &Closure {
        &self.closure
    }

    /// The hints, which are not yet verified.
    pub fn hints(&self) -> &[Hint] {
        self.hints.as_chunks().0
    }

    fn pass(self, folder: Option<BorrowedFd>) -> Result<Closure, PackError> {
        let source = verify::Source::Contents {
            file: &self.contents,
            path: &self.path,
        };
        verify::pass(&self.closure, self.hints(), source, folder)?;
        if let Some(folder) = folder {
            // Links come last, so that nothing is ever written through one.
            let mut tree = Tree::new(folder);
            for link in self.closure.links() {
                tree.link(link)?;
            }
        }
        Ok(self.closure)
    }
}

fn open_part(folder: &Path, part: &str) -> Result<File, PackError> {
    let path = folder.join(part);
    // The store may hold a FIFO or a link to a device, so opening must neither block nor follow a link.
    match File::options()
        .read(true)
        .custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOFOLLOW).bits())
        .open(&path)
    {
        Ok(file) if file.metadata().map_err(reading(&path))?.is_file() => Ok(file),
        Ok(_) => Err(PackError::Damaged(format!("{part} is not a file"))),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            Err(PackError::Damaged(format!("{part} is missing")))
        }
        Err(cause) => Err(PackError::Read { path, cause }),
    }
}

fn read_part(mut file: &File, folder: &Path, part: &str, limit: u64) -> Result<Vec<u8>, PackError> {
    let path = folder.join(part);
    let size = file.metadata().map_err(reading(&path))?.len();
    let mut bytes = match usize::try_from(size) {
        Ok(length) if size <= limit => vec![0; length],
        _ => return Err(PackError::Damaged(format!("{part} is over {limit} bytes"))),
    };
    file.rewind().map_err(reading(&path))?;
    file.read_exact(&mut bytes).map_err(reading(&path))?;
    Ok(bytes)
}

fn read_json<T: DeserializeOwned>(
    folder: &Path,
    part: &str,
    limit: u64,
    digest: Digest,
) -> Result<T, PackError> {
    let json = read_part(&open_part(folder, part)?, folder, part, limit)?;
    check_digest(&json, part, digest)?;
    serde_json::from_slice(&json).map_err(|cause| PackError::Damaged(format!("{part}: {cause}")))
}

fn check_digest(bytes: &[u8], part: &str, expected: Digest) -> Result<(), PackError> {
    match Digest::of(bytes) {
        found if found == expected => Ok(()),
        found => Err(PackError::Damaged(format!(
            "{part} is {found}, not {expected}"
        ))),
    }
}

fn check_size(part: &str, found: u64, expected: u64) -> Result<(), PackError> {
    if found == expected {
        Ok(())
    } else {
        Err(PackError::Damaged(format!(
            "{part} has {found} bytes, not {expected}"
        )))
    }
}
