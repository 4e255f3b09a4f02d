//! The first event of a launch.

use std::{collections::BTreeMap, time::Instant};

use acpack_format::{Digest, Name, Status, Target, profile::Variable};
use serde::Serialize;

use crate::{
    admission::{Admitted, Pinned},
    launch::Purpose,
    policy::{Guarantee, Mode, Policy},
    state::session::SessionId,
};

/// How long each step of a launch took, in milliseconds.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Phases {
    #[serde(skip)]
    since: Instant,
    milliseconds: BTreeMap<&'static str, f64>,
}

impl Phases {
    pub fn start() -> Self {
        Self {
            since: Instant::now(),
            milliseconds: BTreeMap::new(),
        }
    }

    pub fn finish(&mut self, phase: &'static str) {
        let taken = std::mem::replace(&mut self.since, Instant::now()).elapsed();
        self.milliseconds
            .insert(phase, (taken.as_secs_f64() * 1e5).round() / 100.0);
    }
}

/// What was verified and what is enforced. It is sent before the agent starts.
#[derive(Serialize)]
#[serde(tag = "event", rename = "receipt")]
pub struct Receipt<'a> {
    provider: &'a Name,
    version: &'a str,
    target: Target,
    status: Status,
    address: Digest,
    closure: Digest,
    profile: Digest,
    policy: Digest,
    files: usize,
    bytes: u64,
    #[serde(flatten)]
    mode: Mode,
    enforced: Vec<Guarantee>,
    not_enforced: Vec<Guarantee>,
    outside_guarantees: Vec<&'static str>,
    credentials: &'a [Variable],
    session: Option<&'a SessionId>,
    phases_ms: Phases,
}

impl<'a> Receipt<'a> {
    pub fn new(
        Pinned { pack, status }: &'a Pinned,
        policy: &'a Policy,
        admitted: &Admitted,
        purpose: Purpose,
        session: Option<&'a SessionId>,
        phases_ms: Phases,
    ) -> Self {
        // Only `run` has a client.
        let relevant = Guarantee::ALL
            .into_iter()
            .filter(|&it| it != Guarantee::Client || purpose == Purpose::Acp);
        let (enforced, not_enforced) =
            relevant.partition(|guarantee| guarantee.mechanism(policy.mode).is_some());
        Self {
            provider: &pack.description.provider,
            version: &pack.description.version,
            target: pack.description.target,
            status: *status,
            address: pack.address,
            closure: pack.description.closure,
            profile: pack.description.profile,
            policy: policy.digest(),
            files: admitted.files,
            bytes: admitted.bytes,
            mode: policy.mode,
            enforced,
            not_enforced,
            outside_guarantees: policy.mode.outside_guarantees(),
            credentials: &policy.credentials,
            session,
            phases_ms,
        }
    }
}
