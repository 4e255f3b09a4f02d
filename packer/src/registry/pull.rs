//! Pulls packs from a registry into a store.

use std::fs::File;

use acpack_format::{Digest, Store, Target, closure::MAX_TOTAL_BYTES};
use anyhow::{Context, Result, bail, ensure};

use super::{
    client::Client,
    image::{Descriptor, Listing},
    reference::Reference,
    transferred::{Transferred, TransferredPack},
};
use crate::transfer;

/// The largest pack, with room for its lists.
const MAX_LAYER_BYTES: u64 = MAX_TOTAL_BYTES + (1 << 30);

/// Pulls the pack for one target or, with `None`, all that the reference has. Gives the reference's digest too.
pub fn pull(reference: &Reference, target: Option<Target>, store: &Store) -> Result<Transferred> {
    store.sweep();
    let mut client = Client::connect(reference, "pull")?;
    let json = client.manifest(&reference.version())?;
    let top = listing(&json)?;
    let mut packs = Vec::new();
    if let Some(manifests) = &top.manifests {
        for (target, descriptor) in choose(manifests, target)? {
            let manifest = client.manifest(&descriptor.digest.to_string())?;
            packs.push(pull_image(
                &mut client,
                &listing(&manifest)?,
                Some(target),
                store,
            )?);
        }
    } else {
        packs.push(pull_image(&mut client, &top, target, store)?);
    }
    Ok(Transferred {
        digest: Digest::of(&json),
        packs,
    })
}

fn listing(json: &[u8]) -> Result<Listing> {
    serde_json::from_slice(json)
        .context("the registry gave something that is not an image's manifest")
}

/// The first manifest of each wanted target.
fn choose(manifests: &[Descriptor], wanted: Option<Target>) -> Result<Vec<(Target, &Descriptor)>> {
    let mut offered = Vec::new();
    for target in Target::ALL {
        let is_for_target = |manifest: &&Descriptor| manifest.target() == Some(target);
        if let Some(manifest) = manifests.iter().find(is_for_target) {
            offered.push((target, manifest));
        }
    }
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
) -> Result<TransferredPack> {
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
    if let Some(address) = manifest.address()
        && let Ok(pack) = store.open(address)
        && pack.verify().is_ok()
    {
        check_target(pack.description.target)?;
        return Ok(TransferredPack { pack, reused: true });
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
    let claimed = manifest.address().unwrap_or(received.address);
    let found = received.address;
    ensure!(
        claimed == found,
        "its manifest names the pack {claimed}, and its layer holds {found}"
    );
    Ok(TransferredPack {
        pack: received.publish()?,
        reused: false,
    })
}
