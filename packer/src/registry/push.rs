//! Pushes packs to a registry.

use std::io::Cursor;

use acpack_format::StoredPack;
use anyhow::{Result, ensure};

use super::{
    client::Client,
    image::{Document, Image},
    origin::Origin,
    reference::Reference,
    transferred::{Transferred, TransferredPack},
};
use crate::fetch::Cache;

/// Pushes one pack as an image, or several as an index, and gives the digest of what the tag then names.
/// The tag moves last, so a failed push leaves it as it was.
pub fn push(
    packs: Vec<StoredPack>,
    reference: &Reference,
    origin: &Origin,
    cache: &Cache,
) -> Result<Transferred> {
    ensure!(
        reference.digest.is_none(),
        "push to a tag; the digest follows from the pack"
    );
    let mut client = Client::connect(reference, "pull,push")?;
    let scratch = cache.scratch()?;
    let mut manifests = Vec::new();
    let mut transferred = Vec::new();
    for pack in packs {
        let mut file = tempfile::tempfile_in(scratch.path())?;
        let Image {
            layer,
            config,
            manifest,
        } = Image::of(&pack, origin, &file)?;
        // The small blob goes first, to meet a refusal before the long upload.
        client.upload(&config.descriptor, &mut Cursor::new(config.json))?;
        let uploaded = client.upload(&layer, &mut file)?;
        transferred.push(TransferredPack {
            pack,
            reused: !uploaded,
        });
        manifests.push(manifest);
    }
    let top = if manifests.len() == 1 {
        manifests.remove(0)
    } else {
        Document::index(&manifests, origin)
    };
    for Document { descriptor, json } in &manifests {
        client.put_manifest(&descriptor.digest.to_string(), descriptor, json)?;
    }
    client.put_manifest(&reference.version(), &top.descriptor, &top.json)?;
    Ok(Transferred {
        digest: top.descriptor.digest,
        packs: transferred,
    })
}
