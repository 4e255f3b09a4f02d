//! Writes tar archives, honest and hostile.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use tar::{EntryType, Header};

/// A tar archive with any names at all, which the library would refuse to write.
#[derive(Default, Clone)]
pub struct Tar(pub Vec<u8>);

impl Tar {
    pub fn header(
        mut self,
        kind: EntryType,
        name: &str,
        mode: u32,
        size: u64,
        target: &str,
    ) -> Self {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_cksum();
        self.0.extend(header.as_bytes());
        self
    }

    pub fn data(mut self, content: &[u8]) -> Self {
        self.0.extend(content);
        self.0.resize(self.0.len().next_multiple_of(512), 0);
        self
    }

    pub fn with_mode(self, name: &str, mode: u32, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        self.header(EntryType::Regular, name, mode, content.len() as u64, "")
            .data(content)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.with_mode(name, 0o644, content)
    }

    pub fn program(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.with_mode(name, 0o755, content)
    }

    pub fn symlink(self, name: &str, target: &str) -> Self {
        self.header(EntryType::Symlink, name, 0o777, 0, target)
    }

    pub fn plain(self) -> Vec<u8> {
        self.data(&[0; 1024]).0
    }

    pub fn gzip(self) -> Vec<u8> {
        gzip(&self.plain())
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
