//! The paths in git's index.
//!
//! Git checks a path when it adds it, and trusts the paths of an index that it reads. So with a forged entry, a
//! checkout would write into `.git/hooks`, and `git status` would look into a repository outside the work tree.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use super::role::is_named;

/// Times, device, inode, mode, owner and size. The object's hash and the flags follow.
const STATUS_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
/// The bits of the flags that hold the length of the path. All are set for a longer one.
const LENGTH_BITS: u16 = 0x0fff;
/// From this version on, a path gives only what it does not share with the one before.
const COMPRESSED_VERSION: u32 = 4;
/// With that, a small index could otherwise hold paths of any total length.
const MAX_PATH_BYTES: usize = 16 << 10;

/// The error is the reason, for the user.
pub fn check_paths(index: &[u8], hash_bytes: usize) -> Result<(), String> {
    let unreadable = || "the new index cannot be read, so it cannot be checked".to_owned();
    if has_blocks(index, hash_bytes) {
        return Err("an index in blocks cannot be checked; unset index.threads and index.recordEndOfIndexEntries".into());
    }
    let mut entries = Entries::new(index, hash_bytes).ok_or_else(unreadable)?;
    for _ in 0..entries.count {
        let path = entries.next_path().ok_or_else(unreadable)?;
        if !stays_in_work_tree(path) {
            let path = String::from_utf8_lossy(path);
            return Err(format!(
                "the new index names {path}, which is outside the work tree"
            ));
        }
    }
    Ok(())
}

fn stays_in_work_tree(path: &[u8]) -> bool {
    // A split index leaves some paths empty, and a sparse one ends a folder's with a slash.
    let path = if path.len() > 1 {
        path.strip_suffix(b"/").unwrap_or(path)
    } else {
        path
    };
    let is_plain = |name: &[u8]| {
        !matches!(name, b"" | b"." | b"..") && !is_named(OsStr::from_bytes(name), ".git")
    };
    path.is_empty() || path.split(|&byte| byte == b'/').all(is_plain)
}

struct Entries<'a> {
    rest: &'a [u8],
    version: u32,
    count: u32,
    hash_bytes: usize,
    path: Vec<u8>,
}

impl<'a> Entries<'a> {
    fn new(index: &'a [u8], hash_bytes: usize) -> Option<Self> {
        let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        let version = u32::from_be_bytes(*version);
        let entries = Self {
            rest,
            version,
            count: u32::from_be_bytes(*count),
            hash_bytes,
            path: Vec::new(),
        };
        (2..=COMPRESSED_VERSION)
            .contains(&version)
            .then_some(entries)
    }

    fn next_path(&mut self) -> Option<&[u8]> {
        let before = self.rest.len();
        self.take(STATUS_BYTES + self.hash_bytes)?;
        let flags = u16::from_be_bytes(self.take(2)?.try_into().ok()?);
        if flags & HAS_MORE_FLAGS != 0 {
            self.take(2)?;
        }
        let shared = if self.version == COMPRESSED_VERSION {
            self.path.len().checked_sub(self.number()?)?
        } else {
            0
        };
        self.path.truncate(shared);
        let own_part = self.take(memchr::memchr(0, self.rest)?)?;
        self.path.extend(own_part);

        // The path ends with one NUL, or with as many as fill the entry to a multiple of eight bytes.
        let padding = if self.version == COMPRESSED_VERSION {
            1
        } else {
            8 - (before - self.rest.len()) % 8
        };
        self.take(padding)?;
        // Git goes by the stated length, so the two must agree.
        let agrees = self.path.len().min(LENGTH_BITS.into()) == usize::from(flags & LENGTH_BITS);
        (agrees && self.path.len() <= MAX_PATH_BYTES).then_some(&self.path)
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    /// Git's variable-length number: seven bits to a byte, with one added before each further byte.
    fn number(&mut self) -> Option<usize> {
        let mut number = 0usize;
        loop {
            let byte = self.take(1)?[0];
            number |= usize::from(byte & 0x7f);
            if byte & 0x80 == 0 {
                return Some(number);
            }
            number = number.checked_add(1)?.checked_mul(0x80)?;
        }
    }
}

/// Whether the index ends with the extension by which git reads its entries in blocks, each from a stated place.
///
/// Git would then not read what [`check_paths`] has read. It writes the extension only if `index.threads` or
/// `index.recordEndOfIndexEntries` asks for it.
fn has_blocks(index: &[u8], hash_bytes: usize) -> bool {
    // The extension is its name, its length, an offset and a hash. The index's own hash follows.
    let Some(start) = index
        .len()
        .checked_sub("EOIE".len() + 4 + 4 + 2 * hash_bytes)
    else {
        return false;
    };
    index[start..].starts_with(b"EOIE")
}
