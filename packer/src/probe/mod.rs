//! Starts a pack's agent confined, with no network and a dummy key, as far as an open session. It sends no prompt.

mod launch;
mod options;
mod report;

use std::time::Instant;

use acpack_format::{Locations, Profile, StoredPack};
use acpack_launcher::gate::READY;
use anyhow::Result;
use serde_json::{Value, json};

use self::launch::{Failure, Launch};
pub use self::{
    launch::LAUNCHER_NAME,
    options::Options,
    report::{Outcome, Report, Step},
};

/// ACP's error for "authentication required".
const AUTHENTICATION_REQUIRED: i64 = -32000;

/// An agent that fails gives a report that has not passed. An error means that it could not be tried.
pub fn probe(pack: &StoredPack, locations: &Locations, options: &Options) -> Result<Report> {
    let started = Instant::now();
    let mut launch = Launch::start(pack, locations, options)?;
    let mut report = Report::default();
    open_session(&mut launch, &pack.profile, &mut report, started);
    let ended = launch.end()?;
    report.receipt = ended.events_named("receipt").next().unwrap_or_default();
    report.exit = ended.events_named("exit").next().unwrap_or_default();
    report.denials = ended.events_named("denial").collect();
    report.end_of_input = report::end_of_input(&report.exit);
    report.stderr = ended.stderr;
    let has_failed_step = report
        .steps()
        .iter()
        .any(|(_, step)| step.outcome == Outcome::Failed);
    report.passed = !report.exit.is_null() && !has_failed_step;
    report.seconds = started.elapsed().as_secs_f64();
    Ok(report)
}

/// Opens a session and records each step. It stops at the first step that does not succeed.
fn open_session(launch: &mut Launch, profile: &Profile, report: &mut Report, started: Instant) {
    let cwd = launch.workspace().to_string_lossy().into_owned();
    let mut step = |record: &mut Step, method: &str, params: Value| {
        let answer = launch.call(method, params);
        let outcome = match &answer {
            Ok(_) => Outcome::Ok,
            Err(Failure {
                code: Some(AUTHENTICATION_REQUIRED),
                ..
            }) if method == "session/new" => {
                if profile.probe_may_need_auth {
                    Outcome::NeedsAuthentication
                } else {
                    report.advice = Some(authentication_advice(profile));
                    Outcome::Failed
                }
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
    let Some(agent) = step(&mut report.handshake, "initialize", offer) else {
        return;
    };
    report.agent = agent;
    let params = json!({ "cwd": cwd, "mcpServers": [] });
    let Some(session) = step(&mut report.session, "session/new", params) else {
        return;
    };
    if profile.sentinel.is_some() {
        let params = json!({ "sessionId": session["sessionId"] });
        step(&mut report.sentinel, READY, params);
    }
}

fn authentication_advice(profile: &Profile) -> String {
    let remedy = if profile.credentials.is_empty() {
        "Declare its key in the manifest as [profile.credentials.NAME], with a header and hosts. If it still asks"
    } else {
        "A probe has a dummy key and no network. If the agent checks its key with the vendor"
    };
    format!(
        "The agent started, and only asks for authentication. {remedy}, add probe_may_need_auth = true to \
         [profile]. Then run pack lock and pack build."
    )
}
