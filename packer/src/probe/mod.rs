//! Starts a pack's agent confined, with no network and a dummy key, as far as an open session. It sends no prompt.

mod launch;
mod report;

use std::time::Instant;

use acpack_format::{Locations, Profile, StoredPack};
use acpack_launcher::gate::READY;
use anyhow::Result;
use serde_json::{Value, json};

use self::launch::{Failure, Launch};
pub use self::{
    launch::LAUNCHER_NAME,
    report::{Outcome, Report, Step},
};

/// ACP's error for "authentication required".
const AUTHENTICATION_REQUIRED: i64 = -32000;

/// How to probe.
#[derive(clap::Args)]
#[group(id = "probe-options")]
pub struct Options {
    /// How the probe confines the agent
    #[arg(long, default_value = "auto", value_parser = ["auto", "namespaces", "landlock", "seatbelt", "none"], ignore_case = true)]
    isolation: String,
    /// How long the probe waits for each answer
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    timeout: u32,
}

/// An agent that fails gives a report that has not passed. An error means that it could not be tried.
pub fn probe(pack: &StoredPack, locations: &Locations, options: &Options) -> Result<Report> {
    let started = Instant::now();
    let mut launch = Launch::start(pack, locations, options)?;
    let mut report = Report::default();
    converse(&mut launch, &pack.profile, &mut report, started);
    let ended = launch.end()?;
    let event = |name: &str| {
        ended
            .events
            .iter()
            .find(|event| event["event"] == name)
            .cloned()
            .unwrap_or_default()
    };
    (report.receipt, report.exit) = (event("receipt"), event("exit"));
    report.denials = ended
        .events
        .iter()
        .filter(|event| event["event"] == "denial")
        .cloned()
        .collect();
    report.end_of_input = report::end_of_input(&report.exit);
    report.stderr = ended.stderr;
    report.passed = !report.exit.is_null()
        && report
            .steps()
            .iter()
            .all(|(_, step)| step.outcome != Outcome::Failed);
    report.seconds = started.elapsed().as_secs_f64();
    Ok(report)
}

/// Stops at the first step that does not succeed.
fn converse(
    launch: &mut Launch,
    profile: &Profile,
    report: &mut Report,
    started: Instant,
) -> Option<()> {
    let cwd = launch.workspace().to_string_lossy().into_owned();
    let mut step = |record: &mut Step, method: &str, params: Value| {
        let answer = launch.call(method, params);
        let outcome = match &answer {
            Ok(_) => Outcome::Ok,
            Err(Failure {
                code: Some(AUTHENTICATION_REQUIRED),
                ..
            }) if method == "session/new" && profile.probe_may_need_auth => {
                Outcome::NeedsAuthentication
            }
            Err(_) => Outcome::Failed,
        };
        let error = answer.as_ref().err().map(|failure| failure.message.clone());
        *record = Step {
            outcome,
            seconds: Some(started.elapsed().as_secs_f64()),
            error,
        };
        answer.ok()
    };
    let client = json!({ "name": "pack-probe", "version": env!("CARGO_PKG_VERSION") });
    let offer = json!({ "protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client });
    report.agent = step(&mut report.handshake, "initialize", offer)?;
    let session = step(
        &mut report.session,
        "session/new",
        json!({ "cwd": cwd, "mcpServers": [] }),
    )?;
    profile.sentinel.as_ref()?;
    step(
        &mut report.sentinel,
        READY,
        json!({ "sessionId": session["sessionId"] }),
    )
    .map(drop)
}
