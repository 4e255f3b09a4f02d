//! Options that several commands share.

use std::{path::Path, str::FromStr};

use acpack_format::{Digest, Invalid, Locations, PackError, PackRef, StoredPack, Target};
use anyhow::{Context, Result, bail, ensure};

/// `--target T|all`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Targets {
    One(Target),
    All,
}

impl Targets {
    /// Each target that is named, once. `all` stands for those that the provider has.
    pub fn among(named: &[Self], supported: &[Target]) -> Vec<Target> {
        let is_all = named.contains(&Self::All);
        let is_named = |target: &Target| {
            named.contains(&Self::One(*target)) || (is_all && supported.contains(target))
        };
        Target::ALL.into_iter().filter(is_named).collect()
    }
}

impl FromStr for Targets {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.eq_ignore_ascii_case("all") {
            Ok(Self::All)
        } else {
            text.parse().map(Self::One)
        }
    }
}

/// Finds the pack that PACK stands for.
#[derive(clap::Args, Default)]
pub struct Lookup {
    /// The target that a provider's name stands for [default: this host's]
    #[arg(long)]
    pub target: Option<Target>,
}

impl Lookup {
    pub fn address(&self, pack: &PackRef, locations: &Locations) -> Result<Digest> {
        if let PackRef::Address(address) = pack {
            return Ok(*address);
        }
        let target = match self.target {
            Some(target) => target,
            None => Target::host()?,
        };
        Ok(locations.catalog().resolve(pack, target)?)
    }

    /// The stored pack. Its files are not yet verified.
    pub fn open(&self, pack: &PackRef, locations: &Locations) -> Result<StoredPack> {
        let store = locations.store()?;
        let missing = match store.open(self.address(pack, locations)?) {
            Err(error @ PackError::Missing { .. }) => error,
            opened => return Ok(opened?),
        };
        let PackRef::Provider(name) = pack else {
            bail!("{missing}; `pack list` shows what it holds");
        };
        ensure!(
            locations.catalog().has_manifest(name)?,
            "{missing}; pull or import it"
        );
        let mut command = locations.build_command(name);
        if let Some(target) = self.target {
            command += &format!(" --target {target}");
        }
        bail!("{missing}; build it with: {command}")
    }
}

/// The catalog of a command that writes to it.
pub fn writable_catalog(locations: &Locations) -> Result<&Path> {
    let root = locations.catalog.as_deref();
    let root = root.context(
        "the built-in catalog cannot be changed; name your own with --catalog DIR. `pack add` creates it, and with --from copies a built-in provider there",
    )?;
    ensure!(
        !root.is_file(),
        "{} is a file; --catalog names the folder that holds manifests/",
        root.display()
    );
    Ok(root)
}

/// The parser of a hidden argument that is there only to say what was meant.
pub fn misplaced(advice: &'static str) -> impl Fn(&str) -> Result<String, &'static str> + Clone {
    move |_| Err(advice)
}
