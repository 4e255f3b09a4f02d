//! Reads an untrusted archive into a store's staging folder. No path in it is ever used as a path.

use std::{
    fs::File,
    io::{self, BufWriter, Cursor, Read, Write},
    path::{Component, Path},
    sync::mpsc,
    thread,
};

use acpack_format::{
    Closure, Description, Digest, Store, StoredPack,
    closure::{MAX_CLOSURE_BYTES, MAX_TOTAL_BYTES},
    hash::{Hint, STRIDE},
    store::Staged,
    stored::{self, CLOSURE, CONTENTS, DESCRIPTION, HINTS, PARTS, PROFILE},
};
use anyhow::{Context, Result, bail, ensure};

use super::frames::Decoder;

/// An archive has seven members, and other programs add an extended header to each.
const MAX_MEMBERS: usize = 32;
/// The limit for an extended header, and for the zeros at the end.
const MAX_FILLER_BYTES: u64 = 1 << 20;
const WRITE_BYTES: usize = 256 << 10;
const SYNC_BYTES: u64 = 16 << 20;

/// A whole pack that is neither verified nor visible in the store yet.
pub struct Received<'a> {
    pub description: Description,
    pub address: Digest,
    staged: Staged<'a>,
}

impl Received<'_> {
    pub fn publish(self) -> Result<StoredPack> {
        Ok(self.staged.publish(self.address)?)
    }
}

pub fn read<'a>(input: impl Read, store: &'a Store) -> Result<Received<'a>> {
    let mut archive = tar::Archive::new(decompressed(input)?);
    let mut parts = Parts {
        staged: store.stage()?,
        seen: Vec::new(),
        address: None,
        description: None,
        contents_bytes: None,
    };
    // The entries are read raw, because the library would otherwise hold an extended header of any size in memory.
    for (index, member) in archive.entries()?.raw(true).enumerate() {
        ensure!(
            index < MAX_MEMBERS,
            "it has over {MAX_MEMBERS} members, so it is not an archive of one pack"
        );
        parts.add(member.context("it is damaged or cut short")?)?;
    }
    let mut end = Vec::new();
    archive
        .into_inner()
        .take(MAX_FILLER_BYTES)
        .read_to_end(&mut end)
        .context("it is damaged or cut short")?;
    ensure!(
        (end.len() as u64) < MAX_FILLER_BYTES && end.iter().all(|&byte| byte == 0),
        "something follows the end of the archive; import one archive at a time"
    );
    let missing: Vec<_> = PARTS
        .into_iter()
        .filter(|part| !parts.seen.contains(part))
        .collect();
    match (parts.address, parts.description) {
        (Some(address), Some(description)) if missing.is_empty() => Ok(Received {
            description,
            address,
            staged: parts.staged,
        }),
        _ => bail!("it is not a whole pack: it lacks {}", missing.join(", ")),
    }
}

/// Tools that copy images may recompress a layer, so all three of OCI's encodings are read.
fn decompressed<'a>(mut input: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let mut head = Vec::new();
    input.by_ref().take(512).read_to_end(&mut head)?;
    let whole = Cursor::new(head.clone()).chain(input);
    Ok(match head[..] {
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Decoder::new(whole))
        }
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        _ if head.get(257..262) == Some(b"ustar") => Box::new(whole),
        [] => bail!("it is empty"),
        _ => bail!("it is not a .tar.zst; make one with `pack export`"),
    })
}

/// What the members so far have given.
struct Parts<'a> {
    staged: Staged<'a>,
    seen: Vec<&'static str>,
    address: Option<Digest>,
    description: Option<Description>,
    /// The size that the closure gives the contents.
    contents_bytes: Option<u64>,
}

impl Parts<'_> {
    fn add(&mut self, mut member: tar::Entry<impl Read>) -> Result<()> {
        let kind = member.header().entry_type();
        let size = member.size();
        let path = member.path()?.into_owned();
        let is_extension = kind.is_pax_local_extensions() || kind.is_pax_global_extensions();
        if (kind.is_dir() && size == 0) || (is_extension && size <= MAX_FILLER_BYTES) {
            return Ok(());
        }
        let located = if kind.is_file() { locate(&path) } else { None };
        let Some((address, part)) = located else {
            bail!(
                "{path:?} is not a part of a stored pack; to make a pack of other files, use `pack add --archive`"
            );
        };
        ensure!(
            *self.address.get_or_insert(address) == address,
            "it holds several packs; export each by itself"
        );
        ensure!(!self.seen.contains(&part), "it holds {part} twice");
        self.seen.push(part);
        let limit = self.limit(part);
        ensure!(
            size <= limit,
            "its {part} has {size} bytes, over the limit of {limit}"
        );

        let cut_short = || format!("it is damaged or cut short in {part}");
        if part == CONTENTS {
            let mut read = Ok(());
            self.staged
                .write_part(part, |file| copy_to_disk(&mut member, file, &mut read))?;
            return read.with_context(cut_short);
        }
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes).with_context(cut_short)?;
        match part {
            DESCRIPTION => {
                self.description = Some(serde_json::from_slice(&bytes).with_context(cut_short)?)
            }
            CLOSURE => {
                let closure = Closure::from_json(&bytes).with_context(cut_short)?;
                self.contents_bytes = Some(closure.total_bytes());
            }
            _ => {}
        }
        Ok(self
            .staged
            .write_part(part, |file| file.write_all(&bytes))?)
    }

    fn limit(&self, part: &str) -> u64 {
        match part {
            DESCRIPTION => stored::MAX_DESCRIPTION_BYTES,
            PROFILE => stored::MAX_PROFILE_BYTES,
            CLOSURE => MAX_CLOSURE_BYTES,
            HINTS => MAX_TOTAL_BYTES / STRIDE * size_of::<Hint>() as u64,
            _ => self.contents_bytes.unwrap_or(MAX_TOTAL_BYTES),
        }
    }
}

/// The pack and the part that a path in a store stands for.
fn locate(path: &Path) -> Option<(Digest, &'static str)> {
    let path: std::path::PathBuf = path
        .components()
        .filter(|name| *name != Component::CurDir)
        .collect();
    let address = Digest::from_hex(path.parent()?.file_name()?.to_str()?).ok()?;
    let part = PARTS
        .into_iter()
        .find(|part| path == Store::relative_folder(address).join(part))?;
    Some((address, part))
}

/// Has the disk work while the rest is decoded, so that publishing finds little left to sync.
/// A failure to read goes to `read`, since it is the archive's fault and not the store's.
fn copy_to_disk(input: &mut impl Read, file: &File, read: &mut io::Result<()>) -> io::Result<()> {
    thread::scope(|scope| {
        let (wake, woken) = mpsc::sync_channel(1);
        let syncing = scope.spawn(move || woken.iter().try_for_each(|()| file.sync_data()));
        let mut buffer = vec![0; WRITE_BYTES];
        let mut unsynced = 0;
        let mut output = BufWriter::with_capacity(WRITE_BYTES, file);
        loop {
            let length = match input.read(&mut buffer) {
                Ok(0) => break,
                Ok(length) => length,
                Err(cause) => {
                    *read = Err(cause);
                    break;
                }
            };
            output.write_all(&buffer[..length])?;
            unsynced += length as u64;
            if unsynced >= SYNC_BYTES && wake.try_send(()).is_ok() {
                unsynced = 0;
            }
        }
        drop(wake);
        let flushed = output.flush();
        let synced = syncing.join().expect("syncing does not panic");
        flushed.and(synced)
    })
}
