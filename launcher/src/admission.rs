//! From a PACK on the command line to verified bytes in the snapshot.

use std::os::fd::{AsFd, OwnedFd};

use acpack_format::{Locations, PackError, PackRef, Status, StoredPack, Target, Verification};

use crate::refusal::{Code, OrRefuse, Refusal};

/// A pack whose description and profile match the pin.
pub struct Pinned {
    pub pack: StoredPack,
    pub status: Status,
}

/// Takes the pin from the catalog or the caller, and opens what the store has under it.
pub fn resolve(locations: &Locations, reference: &PackRef) -> Result<Pinned, Refusal> {
    let catalog = locations.catalog();
    let host = Target::host().or_refuse(Code::TargetMismatch, "run here")?;
    let address = catalog.resolve(reference, host)?;
    let store = locations
        .store()
        .or_refuse(Code::PackMissing, "find the store")?;
    let pack = store
        .open(address)
        .map_err(|error| cannot_open(error, reference, locations))?;

    let provider = &pack.description.provider;
    let target = pack.description.target;
    if target != host {
        return Err(Code::TargetMismatch.because(format_args!(
            "this pack of {provider} is for {target}, and this host is {host}; build it with --target {host}"
        )));
    }
    let status = catalog.status_of(provider, address)?.unwrap_or_default();
    Ok(Pinned { pack, status })
}

/// A provider's pack that is missing can be built, and the refusal gives the command.
fn cannot_open(error: PackError, reference: &PackRef, locations: &Locations) -> Refusal {
    if let (PackError::Missing { .. }, PackRef::Provider(name)) = (&error, reference) {
        let command = locations.build_command(name);
        return Code::PackMissing.because(format_args!(
            "{error}; pull or import it, or run: {command}"
        ));
    }
    error.into()
}

/// Proof that the whole closure matched and is in the snapshot. Nothing starts without it.
pub struct Verified {
    pub files: usize,
    pub bytes: u64,
    _only_made_here: (),
}

/// Copies the pack into the snapshot, verifying every byte, and gives up the one handle that can write there.
pub fn admit(pack: Verification, snapshot: OwnedFd) -> Result<Verified, Refusal> {
    let closure = pack.copy_into(snapshot.as_fd())?;
    Ok(Verified {
        files: closure.entries().len(),
        bytes: closure.total_bytes(),
        _only_made_here: (),
    })
}
