//! Packs in OCI registries. A registry is believed no more than a store is.

mod auth;
mod client;
mod image;
pub mod login;
mod reference;

use std::{fs::File, io::Cursor};

use acpack_format::{Digest, Store, StoredPack, Target, closure::MAX_TOTAL_BYTES};
use anyhow::{Context, Result, bail, ensure};

pub use self::reference::Reference;
use self::{
    client::Client,
    image::{Descriptor, Document, Image, Listing},
};
use crate::{fetch::Cache, transfer};

/// The largest pack, with room for its lists.
const MAX_LAYER_BYTES: u64 = MAX_TOTAL_BYTES + (1 << 30);

/// A pack that was pushed or pulled.
pub struct Moved {
    pub pack: StoredPack,
    /// Whether the other side had it already.
    pub reused: bool,
}

/// Pushes one pack as an image, or several as an index, and gives the digest of what the tag then names.
/// The tag moves last, so a failed push leaves it as it was.
pub fn push(
    packs: Vec<StoredPack>,
    reference: &Reference,
    cache: &Cache,
) -> Result<(Digest, Vec<Moved>)> {
    ensure!(
        reference.digest.is_none(),
        "push to a tag; the digest follows from the pack"
    );
    let (mut client, scratch) = (Client::connect(reference, "pull,push")?, cache.scratch()?);
    let (mut manifests, mut moved) = (Vec::new(), Vec::new());
    for pack in packs {
        let mut file = tempfile::tempfile_in(scratch.path())?;
        let Image {
            layer,
            config,
            manifest,
        } = Image::of(&pack, &file)?;
        // The small blob goes first, to meet a refusal before the long upload.
        client.upload(&config.descriptor, &mut Cursor::new(config.json))?;
        moved.push(Moved {
            pack,
            reused: !client.upload(&layer, &mut file)?,
        });
        manifests.push(manifest);
    }
    let top = if manifests.len() == 1 {
        manifests.remove(0)
    } else {
        Document::index(&manifests)
    };
    for Document { descriptor, json } in &manifests {
        client.put_manifest(&descriptor.digest.to_string(), descriptor, json)?;
    }
    client.put_manifest(&reference.version(), &top.descriptor, &top.json)?;
    Ok((top.descriptor.digest, moved))
}

/// Pulls the pack for one target or, with `None`, all that the reference has. Gives the reference's digest too.
pub fn pull(
    reference: &Reference,
    target: Option<Target>,
    store: &Store,
) -> Result<(Digest, Vec<Moved>)> {
    store.sweep();
    let mut client = Client::connect(reference, "pull")?;
    let json = client.manifest(&reference.version())?;
    let top = listing(&json)?;
    let moved = match &top.manifests {
        None => vec![pull_image(&mut client, &top, target, store)?],
        Some(manifests) => {
            let pull_one = |(target, manifest): (Target, &Descriptor)| {
                let manifest = listing(&client.manifest(&manifest.digest.to_string())?)?;
                pull_image(&mut client, &manifest, Some(target), store)
            };
            choose(manifests, target)?
                .into_iter()
                .map(pull_one)
                .collect::<Result<_>>()?
        }
    };
    Ok((Digest::of(&json), moved))
}

fn listing(json: &[u8]) -> Result<Listing> {
    serde_json::from_slice(json)
        .context("the registry gave something that is not an image's manifest")
}

/// The first manifest of each wanted target.
fn choose(manifests: &[Descriptor], wanted: Option<Target>) -> Result<Vec<(Target, &Descriptor)>> {
    let first = |target| {
        Some((
            target,
            manifests
                .iter()
                .find(|manifest| manifest.target() == Some(target))?,
        ))
    };
    let mut offered: Vec<_> = Target::ALL.into_iter().filter_map(first).collect();
    let names: Vec<_> = offered
        .iter()
        .map(|(target, _)| target.to_string())
        .collect();
    ensure!(
        !names.is_empty(),
        "it has no image for any target of a pack"
    );
    offered.retain(|(target, _)| wanted.is_none_or(|wanted| wanted == *target));
    ensure!(
        !offered.is_empty(),
        "it has only {}; choose with --target",
        names.join(" and ")
    );
    Ok(offered)
}

fn pull_image(
    client: &mut Client,
    manifest: &Listing,
    wanted: Option<Target>,
    store: &Store,
) -> Result<Moved> {
    let check_target = |target: Target| {
        ensure!(
            wanted.is_none_or(|wanted| wanted == target),
            "it has only {target}; choose it with --target"
        );
        Ok(())
    };
    let [layer] = &manifest.layers[..] else {
        bail!(
            "it has {} layers, and a pack's image has one; name an image that `pack push` made",
            manifest.layers.len()
        )
    };
    if let Some(pack) = manifest
        .address()
        .and_then(|address| store.open(address).ok())
        && pack.verify().is_ok()
    {
        return check_target(pack.description.target).and(Ok(Moved { pack, reused: true }));
    }
    ensure!(
        layer.size <= MAX_LAYER_BYTES,
        "its layer is over the limit of {MAX_LAYER_BYTES} bytes"
    );
    let scratch = store.scratch()?;
    let file: File = tempfile::tempfile_in(scratch.path())?;
    client.download(layer, &file)?;
    let received = transfer::read(&file, store).context("its layer")?;
    check_target(received.description.target)?;
    let (claimed, found) = (
        manifest.address().unwrap_or(received.address),
        received.address,
    );
    ensure!(
        claimed == found,
        "its manifest names the pack {claimed}, and its layer holds {found}"
    );
    Ok(Moved {
        pack: received.publish()?,
        reused: false,
    })
}
