//! How commands describe a pack.

use std::fmt;

use acpack_format::{Catalog, Closure, Description, Digest, Status, StoredPack};
use anyhow::Result;
use indicatif::DecimalBytes;
use serde::Serialize;

#[derive(Serialize)]
pub struct PackReport {
    pub address: Digest,
    #[serde(flatten)]
    pub description: Description,
    /// Whether the catalog pins this address.
    pub pinned: bool,
    /// The provider's status, if it does.
    pub status: Option<Status>,
    pub files: usize,
    pub bytes: u64,
}

impl PackReport {
    pub fn new(pack: &StoredPack, closure: &Closure, catalog: &Catalog) -> Result<Self> {
        let status = catalog.status_of(&pack.description.provider, pack.address)?;
        Ok(Self {
            address: pack.address,
            description: pack.description.clone(),
            pinned: status.is_some(),
            status,
            files: closure.entries().len(),
            bytes: closure.total_bytes(),
        })
    }

    pub fn standing(&self) -> String {
        self.status
            .map_or("not pinned by the catalog".into(), |status| {
                format!("pinned, {status}")
            })
    }
}

impl fmt::Display for PackReport {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            address,
            description:
                Description {
                    provider,
                    version,
                    target,
                    ..
                },
            files,
            ..
        } = self;
        let (size, standing) = (DecimalBytes(self.bytes), self.standing());
        write!(
            formatter,
            "{provider} {version} {target} {address} ({files} files, {size}; {standing})"
        )
    }
}
