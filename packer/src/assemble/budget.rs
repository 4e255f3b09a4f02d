//! The limits on what one archive may hold.

use acpack_format::closure::MAX_ENTRIES;
use anyhow::{Result, ensure};

/// The most that one archive expands to, counting what is left out.
pub const MAX_EXPANDED_BYTES: u64 = 4 << 30;

/// The entries and bytes that an archive has given so far.
#[derive(Default)]
pub struct Budget {
    entries: usize,
    bytes: u64,
}

impl Budget {
    /// Counts an entry by its stated size, before any of it is expanded.
    pub fn spend(&mut self, size: u64) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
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
