//! What a probe found.

use std::fmt;

use acpack_format::Description;
use anyhow::{Result, bail};
use indicatif::DecimalBytes;
use serde::Serialize;
use serde_json::Value;

use crate::terminal;

#[derive(Default, Serialize)]
pub struct Report {
    pub passed: bool,
    /// The launcher's event. Null if it refused before the agent started.
    pub receipt: Value,
    pub handshake: Step,
    /// The result of `initialize`: the agent's name, capabilities and authentication methods.
    pub agent: Value,
    pub session: Step,
    pub sentinel: Step,
    pub end_of_input: Option<EndOfInput>,
    /// The launcher's event, with the status and the count of leftover processes.
    pub exit: Value,
    pub denials: Vec<Value>,
    /// The end of what the launcher and the agent wrote there.
    pub stderr: String,
    pub seconds: f64,
}

#[derive(Default, Serialize)]
pub struct Step {
    pub outcome: Outcome,
    /// Since the launcher was started.
    pub seconds: Option<f64>,
    pub error: Option<String>,
}

#[derive(Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Skipped,
    Ok,
    /// The profile says that the agent may ask for this without a network.
    NeedsAuthentication,
    Failed,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EndOfInput {
    Exits,
    NeedsSignal,
}

/// None if the agent did not last that long.
pub fn end_of_input(exit: &Value) -> Option<EndOfInput> {
    let was_signalled = exit["status"].as_u64()? > 128;
    (exit["cause"] == "end-of-input").then_some(if was_signalled {
        EndOfInput::NeedsSignal
    } else {
        EndOfInput::Exits
    })
}

impl Report {
    pub fn steps(&self) -> [(&'static str, &Step); 3] {
        [
            ("initialize", &self.handshake),
            ("session/new", &self.session),
            ("sentinel", &self.sentinel),
        ]
    }

    pub fn verdict(&self, pack: &Description) -> Result<()> {
        if self.passed {
            return Ok(());
        }
        let failed = self
            .steps()
            .into_iter()
            .find(|(_, step)| step.outcome == Outcome::Failed);
        let cause = failed.map_or(
            "the launcher did not report its exit".into(),
            |(name, step)| format!("{name} {step}"),
        );
        let stderr: String = self
            .stderr
            .lines()
            .map(|line| format!("\n  {line}"))
            .collect();
        bail!("the probe of {} failed: {cause}{stderr}", pack.provider)
    }

    pub fn print(&self) -> Result<()> {
        let steps = self
            .steps()
            .into_iter()
            .filter(|(_, step)| step.outcome != Outcome::Skipped);
        let steps = steps.map(|(name, step)| (name, step.to_string()));
        let denials = self
            .denials
            .iter()
            .map(|denial| ("denied", text(&denial["subject"])));
        let rows = self
            .launch_rows()
            .into_iter()
            .chain(steps)
            .chain(self.agent_rows())
            .chain(denials);
        for (label, value) in rows.filter(|(_, value)| !value.is_empty()) {
            terminal::line(format!("  {label:14}{value}"))?;
        }
        terminal::line(format!(
            "probe {} in {:.2} s",
            if self.passed { "passed" } else { "failed" },
            self.seconds
        ))
    }

    fn launch_rows(&self) -> Vec<(&'static str, String)> {
        let receipt = &self.receipt;
        let Some(bytes) = receipt["bytes"].as_u64().map(DecimalBytes) else {
            return Vec::new();
        };
        let phases = receipt["phases_ms"].as_object().into_iter().flatten();
        let milliseconds: f64 = phases.filter_map(|(_, taken)| taken.as_f64()).sum();
        let abi = receipt["landlock_abi"]
            .as_u64()
            .map(|abi| format!(", Landlock ABI {abi}"))
            .unwrap_or_default();
        vec![
            (
                "pack",
                format!(
                    "{} ({})",
                    text(&receipt["address"]),
                    text(&receipt["status"])
                ),
            ),
            (
                "verified",
                format!(
                    "{} files, {bytes}; copied and confined in {milliseconds:.0} ms",
                    receipt["files"]
                ),
            ),
            (
                "isolation",
                format!("{}{abi}; no network", text(&receipt["mode"])),
            ),
            ("enforced", text(&receipt["enforced"])),
            ("not enforced", text(&receipt["not_enforced"])),
        ]
    }

    fn agent_rows(&self) -> Vec<(&'static str, String)> {
        let (info, status) = (&self.agent["agentInfo"], &self.exit["status"]);
        let ending = self.end_of_input.as_ref().map(|ending| match ending {
            EndOfInput::Exits => format!("the agent exits, with status {status}"),
            EndOfInput::NeedsSignal => "the agent stays until the launcher signals it".into(),
        });
        let leftover = ending
            .as_ref()
            .map(|_| text(&self.exit["leftover_processes"]));
        vec![
            (
                "agent",
                format!("{} {}", text(&info["name"]), text(&info["version"]))
                    .trim()
                    .into(),
            ),
            (
                "capabilities",
                capabilities("", &self.agent["agentCapabilities"]).join(", "),
            ),
            ("end of input", ending.unwrap_or_default()),
            (
                "leftover",
                leftover
                    .map(|count| format!("{count} of its processes, which the launcher ended"))
                    .unwrap_or_default(),
            ),
        ]
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let outcome = match self.outcome {
            Outcome::Skipped => "skipped",
            Outcome::Ok => "ok",
            Outcome::NeedsAuthentication => "asks for authentication, as the profile expects,",
            Outcome::Failed => "failed",
        };
        write!(
            formatter,
            "{outcome} at {:.2} s",
            self.seconds.unwrap_or_default()
        )?;
        self.error
            .as_ref()
            .map_or(Ok(()), |error| write!(formatter, ": {error:.1000}"))
    }
}

/// The names of those that are on. ACP marks one with `true` or with an empty object.
fn capabilities(name: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(members) if !members.is_empty() || name.is_empty() => {
            let group = name.trim_end_matches("Capabilities");
            let standard = members.iter().filter(|(key, _)| *key != "_meta");
            standard
                .flat_map(|(key, value)| {
                    capabilities(format!("{group}.{key}").trim_start_matches('.'), value)
                })
                .collect()
        }
        Value::Object(_) | Value::Bool(true) => vec![name.into()],
        _ => Vec::new(),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
