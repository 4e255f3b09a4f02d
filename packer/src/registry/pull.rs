//! Pulls packs from a registry into a store.

use std::{collections::BTreeMap, fs::File};

use acpack_format::{Digest, Store, Target, closure::MAX_TOTAL_BYTES};
use anyhow::{Context, Result, bail, ensure};

use super::{
    client::Client,
    image::{Descriptor, Listing},
    reference::Reference,
    transferred::{Transferred, TransferredPack},
};
use crate::{fetch::failure, transfer};

/// The largest pack, with room for its lists.
const MAX_LAYER_BYTES: u64 = MAX_TOTAL_BYTES + (1 << 30);

const PARTIAL_ADVICE: &str = "push it with --target all, or pull one target with --target";

/// The packs that a pull may store.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// With `None`, every target that the reference has.
    pub target: Option<Target>,
    /// The pack of each target, all of which the reference must have. With `None`, any pack.
    pub addresses: Option<&'a BTreeMap<Target, Digest>>,
}

impl Wanted<'_> {
    fn check_target(self, target: Target) -> Result<()> {
        ensure!(
            self.target.is_none_or(|wanted| wanted == target),
            "it has only {target}; choose it with --target"
        );
        Ok(())
    }

    fn check_address(self, address: Digest) -> Result<()> {
        let Some(expected) = self.addresses else {
            return Ok(());
        };
        let mut names = Vec::new();
        for (target, pinned) in expected {
            if *pinned == address {
                return Ok(());
            }
            names.push(format!("{pinned} for {target}"));
        }
        bail!(
            "it holds the pack {address}, not the expected {}. That is another provider, version, profile or \
             target; to see which, pull it without --expect, with --target all and another --store",
            names.join(" or ")
        )
    }

    /// Fails unless the targets that an index offers include every expected one.
    fn check_offered(self, offered: &[Target]) -> Result<()> {
        let Some(expected) = self.addresses else {
            return Ok(());
        };
        for target in expected.keys() {
            ensure!(
                offered.contains(target),
                "it has no pack for {target}, which the catalog pins; {PARTIAL_ADVICE}"
            );
        }
        Ok(())
    }

    /// The same for an image with no index, which holds one pack.
    fn check_single(self) -> Result<()> {
        let count = self.addresses.map_or(1, BTreeMap::len);
        ensure!(
            count == 1,
            "it has one target's pack, and the catalog pins {count}; {PARTIAL_ADVICE}"
        );
        Ok(())
    }

    /// An image's digest looks just like a pack's address, and `push` prints both.
    fn check_not_image(self, image: Digest) -> Result<()> {
        let Some(expected) = self.addresses else {
            return Ok(());
        };
        ensure!(
            !expected.values().any(|address| *address == image),
            "--expect takes a pack's address, and that is the image's digest; write it as NAME@{image}"
        );
        Ok(())
    }
}

/// Pulls the wanted packs, and gives the reference's digest too.
pub fn pull(reference: &Reference, wanted: Wanted, store: &Store) -> Result<Transferred> {
    store.sweep();
    let mut client = Client::connect(reference, "pull")?;
    let json = match client.manifest(&reference.version()) {
        Err(error) if reference.digest.is_some() && failure::status(&error) == Some(404) => bail!(
            "{error:#}. After @ goes the image's digest, from the last line of `pack push`; a pack's address goes \
             after --expect"
        ),
        answer => answer?,
    };
    wanted.check_not_image(Digest::of(&json))?;
    let top = listing(&json)?;
    let mut images = Vec::new();
    if let Some(manifests) = &top.manifests {
        let chosen = choose(manifests, wanted.target)?;
        let targets: Vec<Target> = chosen.iter().map(|(target, _)| *target).collect();
        wanted.check_offered(&targets)?;
        for (target, descriptor) in chosen {
            let manifest = client.manifest(&descriptor.digest.to_string())?;
            let target = Some(target);
            images.push((listing(&manifest)?, Wanted { target, ..wanted }));
        }
    } else {
        wanted.check_single()?;
        images.push((top, wanted));
    }
    // What the manifests claim can refuse a pull before any layer is downloaded. Each layer is checked as well.
    for (manifest, _) in &images {
        if let Some(claimed) = manifest.address() {
            wanted.check_address(claimed)?;
        }
    }
    let mut packs = Vec::new();
    for (manifest, wanted) in &images {
        packs.push(pull_image(&mut client, manifest, *wanted, store)?);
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
    wanted: Wanted,
    store: &Store,
) -> Result<TransferredPack> {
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
        wanted.check_target(pack.description.target)?;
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
    wanted.check_target(received.description.target)?;
    wanted.check_address(received.address)?;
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
