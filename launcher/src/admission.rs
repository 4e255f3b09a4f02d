//! From a PACK on the command line to verified bytes in the snapshot.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    time::{Duration, Instant},
};

use acpack_format::{
    Closure, Locations, PackError, PackRef, Status, StoredPack, Target, Verification,
};
use serde::Serialize;

use crate::{
    refusal::{Code, OrRefuse, Refusal},
    state::{
        passes::{Passes, Totals},
        shared_snapshot::SharedSnapshot,
    },
};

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

/// How long a launch waits for the passes of others before it checks the shared snapshot by itself. The launcher
/// whose turn it is may have been suspended.
const TURN_LIMIT: Duration = Duration::from_secs(5);
/// How much longer it waits if the copy has yet to be written, which only one launch at a time may do.
const COPY_LIMIT: Duration = Duration::from_secs(300);
/// How often a launch that waits looks whether its caller has ended it.
const WAIT_SLICE: Duration = Duration::from_millis(50);

/// Proof that the whole closure matched and is in the snapshot. Nothing starts without it.
pub struct Verified {
    pub files: usize,
    pub bytes: u64,
    pub pass: Pass,
    /// What was wrong with a shared snapshot that this launch has mended.
    pub warning: Option<String>,
    _only_made_here: (),
}

/// The pass of the verifier that counts for a launch.
#[derive(Serialize)]
pub struct Pass {
    kind: PassKind,
    /// The same in the receipts of all the launches that share the pass. A private snapshot's pass has none.
    id: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum PassKind {
    /// This launch wrote the snapshot from the store.
    Copied,
    /// This launch read the shared snapshot, and found it whole.
    Checked,
    /// This launch found the shared snapshot damaged, and wrote it again.
    Mended,
    /// Another launch made the pass, and began it after this launch had begun.
    Joined,
}

impl Verified {
    fn new(totals: Totals, kind: PassKind, id: Option<String>) -> Self {
        Self {
            files: totals.files,
            bytes: totals.bytes,
            pass: Pass { kind, id },
            warning: None,
            _only_made_here: (),
        }
    }
}

/// A launch's way to verified bytes.
pub enum Admission {
    Private(Verification),
    Shared(SharedAdmission),
}

pub struct SharedAdmission {
    snapshot: SharedSnapshot,
    passes: Passes,
    /// Begun early by a launch that did not have to wait for its turn.
    verification: Option<Verification>,
}

impl Admission {
    /// Does what need not wait for the sandbox. A launch that waits for its turn may join another's pass, so it
    /// does not read the closure yet.
    pub fn begin(
        pack: &StoredPack,
        shared: Option<(SharedSnapshot, Passes)>,
    ) -> Result<Self, Refusal> {
        Ok(match shared {
            Some((snapshot, passes)) => Self::Shared(SharedAdmission {
                verification: passes.try_turn().then(|| pack.begin()).transpose()?,
                snapshot,
                passes,
            }),
            None => Self::Private(pack.begin()?),
        })
    }

    /// Has every byte verified, and gives up `folder`, the one handle that can write in a private snapshot.
    pub fn finish(
        self,
        pack: &StoredPack,
        folder: OwnedFd,
        is_ended: &dyn Fn() -> bool,
    ) -> Result<Verified, Refusal> {
        match self {
            Self::Private(verification) => {
                let closure = verification.copy_into(folder.as_fd())?;
                Ok(Verified::new(totals(&closure), PassKind::Copied, None))
            }
            Self::Shared(shared) => admit_shared(pack, shared, is_ended),
        }
    }
}

fn admit_shared(
    pack: &StoredPack,
    shared: SharedAdmission,
    is_ended: &dyn Fn() -> bool,
) -> Result<Verified, Refusal> {
    let SharedAdmission {
        snapshot,
        mut passes,
        verification,
    } = shared;
    let unusable = |cause| snapshot.unusable(cause);
    let id = passes.own_id().to_owned();
    if !await_turn(&mut passes, TURN_LIMIT, is_ended).map_err(unusable)? {
        let verification = pack.begin()?;
        if snapshot.check(&verification).is_ok() {
            let totals = totals(verification.closure());
            return Ok(Verified::new(totals, PassKind::Checked, Some(id)));
        }
        if !await_turn(&mut passes, COPY_LIMIT, is_ended).map_err(unusable)? {
            let problem = "the launch that is writing it has not finished; resume or end that one";
            return Err(unusable(io::Error::other(problem)));
        }
    }
    if let Some((id, totals)) = passes.later_success().map_err(unusable)? {
        return Ok(Verified::new(totals, PassKind::Joined, Some(id)));
    }
    let verification = verification.map_or_else(|| pack.begin(), Ok)?;
    passes.await_end_of_burst().map_err(unusable)?;
    passes.announce().map_err(unusable)?;
    let totals = totals(verification.closure());
    let verified = match snapshot.check(&verification) {
        Ok(()) => Verified::new(totals, PassKind::Checked, Some(id)),
        Err(_) if !snapshot.exists() => {
            snapshot.renew(verification)?;
            Verified::new(totals, PassKind::Copied, Some(id))
        }
        Err(damage) => {
            snapshot.renew(verification)?;
            Verified {
                warning: Some(mending_warning(damage)),
                ..Verified::new(totals, PassKind::Mended, Some(id))
            }
        }
    };
    // Without the report, the launches that wait make a pass of their own.
    let _ = passes.report(totals);
    Ok(verified)
}

fn await_turn(
    passes: &mut Passes,
    limit: Duration,
    is_ended: &dyn Fn() -> bool,
) -> io::Result<bool> {
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline {
        if passes.await_turn(WAIT_SLICE)? {
            return Ok(true);
        }
        if is_ended() {
            return Err(io::Error::other(
                "this launch was ended while another was verifying it",
            ));
        }
    }
    Ok(false)
}

fn totals(closure: &Closure) -> Totals {
    Totals {
        files: closure.entries().len(),
        bytes: closure.total_bytes(),
    }
}

fn mending_warning(damage: PackError) -> String {
    let problem = match damage {
        PackError::Damaged(problem) => problem,
        other => other.to_string(),
    };
    format!(
        "the shared snapshot had been changed ({problem}), and was written again from the store"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_for_a_turn_ends_at_its_limit_or_with_the_launch() {
        let folder = tempfile::tempdir().unwrap();
        let join = || Passes::join(&folder.path().join("passes")).unwrap();
        let first = join();
        assert!(first.try_turn());
        let mut second = join();
        assert!(!second.try_turn());
        assert!(!await_turn(&mut second, WAIT_SLICE * 2, &|| false).unwrap());
        assert!(await_turn(&mut second, COPY_LIMIT, &|| true).is_err());
        drop(first);
        assert!(await_turn(&mut second, COPY_LIMIT, &|| false).unwrap());
    }
}
