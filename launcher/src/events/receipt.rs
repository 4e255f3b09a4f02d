//! The first event of a launch.

use std::{collections::BTreeMap, time::Instant};

use acpack_format::{Digest, Name, Status, Target, host::Scope, profile::Variable};
use serde::Serialize;

use crate::{
    admission::{Pass, Pinned, Verified},
    policy::{
        Guarantee, Instructions, LaunchSpec, Limits, Mode, Policy, Program, SessionId, Snapshot,
    },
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
        let now = Instant::now();
        let milliseconds = (now - self.since).as_secs_f64() * 1000.0;
        let to_two_places = (milliseconds * 100.0).round() / 100.0;
        self.milliseconds.insert(phase, to_two_places);
        self.since = now;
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
    snapshot: Snapshot,
    pass: &'a Pass,
    #[serde(flatten)]
    mode: Mode,
    enforced: Vec<Guarantee>,
    not_enforced: Vec<Guarantee>,
    outside_guarantees: Vec<&'static str>,
    unguarded: bool,
    protect: &'a [String],
    credentials: &'a [Variable],
    ask: bool,
    added_credentials: BTreeMap<&'a Variable, &'a [Scope]>,
    session: Option<SessionId>,
    cache: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a Instructions>,
    limits: &'a Limits,
    phases_ms: Phases,
}

impl<'a> Receipt<'a> {
    pub fn new(
        spec: &'a LaunchSpec,
        pinned: &'a Pinned,
        policy: &'a Policy,
        verified: &'a Verified,
        phases_ms: Phases,
    ) -> Self {
        let pack = &pinned.pack;
        let mode = policy.sandbox.mode;
        let mut guarantees = Guarantee::ALL.to_vec();
        if spec.program != Program::Agent {
            // Only the agent has a client.
            guarantees.retain(|&guarantee| guarantee != Guarantee::Client);
        }
        let (enforced, not_enforced) = guarantees
            .into_iter()
            .partition(|guarantee| guarantee.mechanism_in(&policy.sandbox).is_some());
        let mut outside_guarantees = mode.outside_guarantees();
        if let Some(caveat) = spec.snapshot.caveat() {
            outside_guarantees.push(caveat);
        }
        outside_guarantees.extend(policy.sandbox.services.outside_guarantees());
        Self {
            provider: &pack.description.provider,
            version: &pack.description.version,
            target: pack.description.target,
            status: pinned.status,
            address: pack.address,
            closure: pack.description.closure,
            profile: pack.description.profile,
            policy: policy.digest(),
            files: verified.files,
            bytes: verified.bytes,
            snapshot: spec.snapshot,
            pass: &verified.pass,
            mode,
            enforced,
            not_enforced,
            outside_guarantees,
            unguarded: policy.sandbox.protection.unguarded,
            protect: &policy.sandbox.protection.patterns,
            credentials: &policy.credentials,
            ask: policy.network.ask,
            added_credentials: policy.network.credentials().added_scopes(),
            session: spec.session_id(&pack.description.provider, &policy.sandbox.workspace),
            cache: spec.permissions.cache.as_deref(),
            instructions: policy.sandbox.instructions.as_ref(),
            limits: &policy.sandbox.limits,
            phases_ms,
        }
    }
}
