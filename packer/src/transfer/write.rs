//! Writes a pack's archive.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use acpack_format::{Store, StoredPack, stored::PARTS};
use anyhow::{Context, Result};
use tar::{Builder, EntryType, Header};

use super::frames::Encoder;
use crate::terminal;

/// Verifies the pack and writes its archive, whose bytes depend on the pack alone.
pub fn export(pack: &StoredPack, output: impl Write) -> Result<()> {
    let mut encoder = Encoder::new(output);
    write_tar(pack, &mut encoder)?;
    Ok(encoder.finish()?)
}

/// The archive before compression.
pub fn write_tar(pack: &StoredPack, output: impl Write) -> Result<()> {
    // The parts are opened first, so that `pack gc` cannot take them away halfway.
    let parts = PARTS
        .iter()
        .map(|part| File::open(pack.folder().join(part)))
        .collect::<io::Result<Vec<_>>>();
    let parts = parts.with_context(|| format!("cannot read {}", pack.folder().display()))?;
    pack.verify()
        .with_context(|| format!("build, import or pull {} again", pack.address))?;

    let mut tar = Builder::new(terminal::progress("compressing").wrap_write(output));
    let folder = Store::relative_folder(pack.address);
    let packs_folder = folder.parent().expect("a pack lies in a folder of packs");
    for path in [packs_folder, &folder] {
        // Joining an empty name gives the final slash that marks a folder.
        let header = header(&path.join(""), EntryType::Directory, 0)?;
        tar.append(&header, io::empty())?;
    }
    for (part, file) in PARTS.iter().zip(parts) {
        let size = file.metadata()?.len();
        let header = header(&folder.join(part), EntryType::Regular, size)?;
        tar.append(&header, file.take(size))?;
    }
    Ok(tar.finish()?)
}

/// Owned by root, dated 1970, and readable by all.
fn header(path: &Path, kind: EntryType, size: u64) -> io::Result<Header> {
    let mut header = Header::new_gnu();
    header.set_path(path)?;
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(if kind.is_dir() { 0o755 } else { 0o444 });
    header.set_uid(0);
    header.set_gid(0);
    header.set_cksum();
    Ok(header)
}
