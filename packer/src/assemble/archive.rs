//! Reads the entries of a tar or zip archive, within limits. The archive is untrusted.

use std::{
    cell::Cell,
    io::{self, BufReader, Read},
    ops::ControlFlow,
};

use acpack_format::{PackPath, closure::MAX_ENTRIES, path::MAX_PATH_BYTES};
use anyhow::{Context, Result, bail, ensure};
use tar::EntryType;

use super::{
    Window,
    format::{BUFFER_BYTES, Format},
};

/// The most that one archive expands to, counting what is left out.
pub const MAX_EXPANDED_BYTES: u64 = 4 << 30;
/// The most that a tar entry's headers take. The reader holds long names in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;

pub enum Member<'a> {
    File {
        size: u64,
        executable: bool,
        content: &'a mut dyn Read,
    },
    Symlink(String),
    /// Another name for an earlier member.
    Hardlink(String),
}

/// Called with each member's name, as the archive spells it. Folders are passed over.
pub type Visit<'a> = dyn FnMut(&str, Member) -> Result<ControlFlow<()>> + 'a;

pub fn read(bytes: Window, visit: &mut Visit) -> Result<()> {
    match Format::of(&bytes)? {
        Format::Tar(None) => read_tar(bytes, true, visit),
        Format::Tar(Some(compression)) => read_tar(compression.decoder(bytes)?, false, visit),
        Format::Zip => read_zip(BufReader::with_capacity(BUFFER_BYTES, bytes), visit),
        Format::OneFile(_) => {
            bail!(
                "it is one compressed file, not an archive; set file = \"NAME\" and decompress = true"
            )
        }
        Format::Plain => {
            bail!("it is not a tar or zip archive; for a plain file, set file = \"NAME\"")
        }
    }
}

/// The path that a member's name stands for, without its first `strip` folders, unless nothing is left.
pub fn clean_path(name: &str, strip: usize) -> Result<Option<PackPath>> {
    let names = || name.split('/').filter(|part| !matches!(*part, "" | "."));
    ensure!(
        !name.starts_with('/') && names().all(|part| part != ".."),
        "the path {name:?} leads out of the archive"
    );
    let kept = names().skip(strip).collect::<Vec<_>>().join("/");
    Ok((!kept.is_empty()).then(|| kept.parse()).transpose()?)
}

#[derive(Default)]
pub struct Budget {
    entries: usize,
    bytes: u64,
}

impl Budget {
    /// Counts an entry by its stated size, before any of it is expanded.
    pub fn spend(&mut self, size: u64) -> Result<()> {
        (self.entries, self.bytes) = (self.entries + 1, self.bytes.saturating_add(size));
        ensure!(
            self.entries <= MAX_ENTRIES,
            "it is over the limit of {MAX_ENTRIES} entries"
        );
        ensure!(
            self.bytes <= MAX_EXPANDED_BYTES,
            "it expands past the limit of {MAX_EXPANDED_BYTES} bytes"
        );
        Ok(())
    }
}

/// Reads no more than its allowance, which its owner renews.
struct Metered<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(length as u64);
        let over = || {
            io::Error::other(format!(
                "an entry's headers are over the limit of {MAX_HEADER_BYTES} bytes"
            ))
        };
        self.1.set(left.ok_or_else(over)?);
        Ok(length)
    }
}

/// Only its closing blocks show that a `plain` archive is whole. A compressed one has a checksum.
fn read_tar(input: impl Read, plain: bool, visit: &mut Visit) -> Result<()> {
    let (allowance, mut budget) = (Cell::new(MAX_HEADER_BYTES), Budget::default());
    let mut archive = tar::Archive::new(Metered(
        BufReader::with_capacity(BUFFER_BYTES, input),
        &allowance,
    ));
    for entry in archive.entries()? {
        let mut entry = entry.context("the archive is damaged")?;
        let (size, kind) = (entry.size(), entry.header().entry_type());
        budget.spend(size.saturating_add(MAX_HEADER_BYTES.saturating_sub(allowance.get())))?;
        allowance.set(size + MAX_HEADER_BYTES);
        let name = text(entry.path_bytes().into_owned())?;
        let target = text(entry.link_name_bytes().unwrap_or_default().into_owned())?;
        let member = match kind {
            EntryType::Directory | EntryType::XGlobalHeader => None,
            EntryType::Regular if name.ends_with('/') => None,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                Some(Member::File {
                    size,
                    executable: entry.header().mode()? & 0o111 != 0,
                    content: &mut entry,
                })
            }
            EntryType::Symlink => Some(Member::Symlink(target)),
            EntryType::Link => Some(Member::Hardlink(target)),
            _ => bail!("{name:?} is not a file, a folder or a link, so no pack can hold it"),
        };
        if member
            .map(|member| visit(&name, member))
            .transpose()?
            .is_some_and(|flow| flow.is_break())
        {
            return Ok(());
        }
        io::copy(&mut entry, &mut io::sink()).context("the archive is damaged")?;
        allowance.set(MAX_HEADER_BYTES);
    }
    // The reader stops as quietly at the end of its input as at the first of the two closing blocks. Reading on
    // tells them apart, and has the decompressor check its sum.
    allowance.set(u64::MAX);
    let rest = io::copy(
        &mut archive.into_inner().take(MAX_HEADER_BYTES),
        &mut io::sink(),
    );
    ensure!(
        rest.context("the archive is damaged")? > 0 || !plain,
        "the archive is cut short"
    );
    Ok(())
}

fn read_zip(input: BufReader<Window>, visit: &mut Visit) -> Result<()> {
    let (mut archive, mut budget) = (
        zip::ZipArchive::new(input).context("the archive is damaged")?,
        Budget::default(),
    );
    ensure!(
        !archive.has_duplicate_names(),
        "it has a name twice, and one entry would overwrite the other"
    );
    (0..archive.len()).try_for_each(|index| budget.spend(archive.by_index_data(index)?.size()))?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let (name, size) = (entry.name()?.replace('\\', "/"), entry.size());
        let member = if entry.is_dir() {
            continue;
        } else if entry.is_symlink() {
            Member::Symlink(io::read_to_string(entry.take(MAX_PATH_BYTES as u64 + 1))?)
        } else {
            Member::File {
                size,
                executable: entry.unix_mode().unwrap_or(0) & 0o111 != 0,
                content: &mut entry,
            }
        };
        if visit(&name, member)?.is_break() {
            break;
        }
    }
    Ok(())
}

fn text(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        anyhow::anyhow!("the name {} is not UTF-8", error.as_bytes().escape_ascii())
    })
}
