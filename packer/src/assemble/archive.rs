//! Reads the entries of a tar or zip archive, within limits. The archive is untrusted.

use std::{
    cell::Cell,
    io::{self, BufReader, Read},
    ops::ControlFlow,
};

use acpack_format::{PackPath, path::MAX_PATH_BYTES};
use anyhow::{Context, Result, bail, ensure};
use tar::EntryType;

use super::{
    budget::Budget,
    format::{BUFFER_BYTES, Format},
    window::Window,
};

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
    if kept.is_empty() {
        return Ok(None);
    }
    Ok(Some(kept.parse()?))
}

/// Reads no more than its allowance, which its owner renews.
struct Metered<'a, R> {
    input: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        let Some(left) = self.allowance.get().checked_sub(length as u64) else {
            return Err(io::Error::other(format!(
                "an entry's headers are over the limit of {MAX_HEADER_BYTES} bytes"
            )));
        };
        self.allowance.set(left);
        Ok(length)
    }
}

/// Only its closing blocks show that a `plain` archive is whole. A compressed one has a checksum.
fn read_tar(input: impl Read, plain: bool, visit: &mut Visit) -> Result<()> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut budget = Budget::default();
    let mut archive = tar::Archive::new(Metered {
        input: BufReader::with_capacity(BUFFER_BYTES, input),
        allowance: &allowance,
    });
    for entry in archive.entries()? {
        let mut entry = entry.context("the archive is damaged")?;
        let size = entry.size();
        let kind = entry.header().entry_type();
        let header_bytes = MAX_HEADER_BYTES.saturating_sub(allowance.get());
        budget.spend(size.saturating_add(header_bytes))?;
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
        if let Some(member) = member
            && visit(&name, member)?.is_break()
        {
            return Ok(());
        }
        io::copy(&mut entry, &mut io::sink()).context("the archive is damaged")?;
        allowance.set(MAX_HEADER_BYTES);
    }
    // The reader stops as quietly at the end of its input as at the first of the two closing blocks. Reading on
    // tells them apart, and has the decompressor check its sum.
    allowance.set(u64::MAX);
    let mut rest = archive.into_inner().take(MAX_HEADER_BYTES);
    let rest_bytes = io::copy(&mut rest, &mut io::sink()).context("the archive is damaged")?;
    ensure!(rest_bytes > 0 || !plain, "the archive is cut short");
    Ok(())
}

fn read_zip(input: BufReader<Window>, visit: &mut Visit) -> Result<()> {
    let mut archive = zip::ZipArchive::new(input).context("the archive is damaged")?;
    let mut budget = Budget::default();
    ensure!(
        !archive.has_duplicate_names(),
        "it has a name twice, and one entry would overwrite the other"
    );
    for index in 0..archive.len() {
        budget.spend(archive.by_index_data(index)?.size())?;
    }
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.name()?.replace('\\', "/");
        let size = entry.size();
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
