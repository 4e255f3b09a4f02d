//! How commands describe a pack, its pins, and its transfer to or from a registry.

use std::fmt;

use acpack_format::{Catalog, Closure, Description, Digest, Name, Pins, Status, StoredPack};
use anyhow::Result;
use indicatif::DecimalBytes;
use serde::Serialize;
use serde_json::json;

use crate::{
    registry::{Reference, Transferred, TransferredPack},
    terminal,
};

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
        match self.status {
            Some(status) => format!("pinned, {status}"),
            None => "not pinned by the catalog".into(),
        }
    }
}

impl fmt::Display for PackReport {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Description {
            provider,
            version,
            target,
            ..
        } = &self.description;
        let Self { address, files, .. } = self;
        let size = DecimalBytes(self.bytes);
        let standing = self.standing();
        write!(
            formatter,
            "{provider} {version} {target} {address} ({files} files, {size}; {standing})"
        )
    }
}

pub fn print_pins(verb: &str, name: &Name, pins: &Pins, json: bool) -> Result<()> {
    if json {
        return terminal::json(&json!({ "provider": name, "targets": pins.targets }));
    }
    for (target, pin) in &pins.targets {
        terminal::line(format!("{verb} {name} {target:12} {}", pin.address))?;
    }
    Ok(())
}

/// Reports a push or a pull. The last line names the image by its digest, which never moves as a tag can.
pub fn print_transfer(
    verb: &str,
    reference: &Reference,
    transferred: Transferred,
    json: bool,
    catalog: &Catalog,
) -> Result<()> {
    let digest = transferred.digest;
    let by_digest = Reference {
        digest: Some(digest),
        ..reference.clone()
    };
    let mut packs = Vec::new();
    for TransferredPack { pack, reused } in transferred.packs {
        let report = PackReport::new(&pack, &pack.closure()?, catalog)?;
        if !json {
            let already = if reused { "already " } else { "" };
            terminal::line(format!("{already}{verb} {report}"))?;
        }
        let mut report = json!(report);
        report["reused"] = reused.into();
        packs.push(report);
    }
    if json {
        return terminal::json(
            &json!({ "reference": by_digest.to_string(), "digest": digest, "packs": packs }),
        );
    }
    terminal::line(by_digest)
}
