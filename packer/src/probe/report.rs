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
    /// What to change in the manifest, if the probe can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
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

/// How the agent reacted to the end of its input. `None` if it had ended before that.
pub fn end_of_input(exit: &Value) -> Option<EndOfInput> {
    if exit["cause"] != "end-of-input" {
        return None;
    }
    let was_signalled = exit["status"].as_u64()? > 128;
    if was_signalled {
        Some(EndOfInput::NeedsSignal)
    } else {
        Some(EndOfInput::Exits)
    }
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
        let cause = match failed {
            Some((name, step)) => format!("{name} {step}"),
            None => "the launcher did not report its exit".into(),
        };
        let stderr: String = self
            .stderr
            .lines()
            .map(|line| format!("\n  {line}"))
            .collect();
        let mut message = format!("the probe of {} failed: {cause}{stderr}", pack.provider);
        if let Some(advice) = &self.advice {
            message += &format!("\n{advice}");
        }
        bail!(message)
    }

    pub fn print(&self) -> Result<()> {
        self.print_launch()?;
        for (name, step) in self.steps() {
            if step.outcome != Outcome::Skipped {
                row(name, &step.to_string())?;
            }
        }
        self.print_agent()?;
        for denial in &self.denials {
            row("denied", &text(&denial["subject"]))?;
        }
        let verdict = if self.passed { "passed" } else { "failed" };
        terminal::line(format!("probe {verdict} in {:.2} s", self.seconds))
    }

    fn print_launch(&self) -> Result<()> {
        let receipt = &self.receipt;
        let Some(bytes) = receipt["bytes"].as_u64().map(DecimalBytes) else {
            return Ok(());
        };
        let address = text(&receipt["address"]);
        let status = text(&receipt["status"]);
        row("pack", &format!("{address} ({status})"))?;

        let files = &receipt["files"];
        let milliseconds: f64 = match receipt["phases_ms"].as_object() {
            Some(phases) => phases.values().filter_map(Value::as_f64).sum(),
            None => 0.0,
        };
        row(
            "verified",
            &format!("{files} files, {bytes}; copied and confined in {milliseconds:.0} ms"),
        )?;

        let mut isolation = text(&receipt["mode"]);
        if let Some(abi) = receipt["landlock_abi"].as_u64() {
            isolation += &format!(", Landlock ABI {abi}");
        }
        row("isolation", &format!("{isolation}; no network"))?;
        row("enforced", &text(&receipt["enforced"]))?;
        row("not enforced", &text(&receipt["not_enforced"]))
    }

    fn print_agent(&self) -> Result<()> {
        let name = text(&self.agent["agentInfo"]["name"]);
        let version = text(&self.agent["agentInfo"]["version"]);
        row("agent", format!("{name} {version}").trim())?;
        let capabilities = capabilities("", &self.agent["agentCapabilities"]);
        row("capabilities", &capabilities.join(", "))?;

        let status = &self.exit["status"];
        let ending = match self.end_of_input {
            Some(EndOfInput::Exits) => format!("the agent exits, with status {status}"),
            Some(EndOfInput::NeedsSignal) => "the agent stays until the launcher signals it".into(),
            None => return Ok(()),
        };
        row("end of input", &ending)?;
        let count = text(&self.exit["leftover_processes"]);
        row(
            "leftover",
            &format!("{count} of its processes, which the launcher ended"),
        )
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
        if let Some(error) = &self.error {
            write!(formatter, ": {error:.1000}")?;
        }
        Ok(())
    }
}

/// Prints one row of the report, unless its value is empty.
fn row(label: &str, value: &str) -> Result<()> {
    if value.is_empty() {
        return Ok(());
    }
    terminal::line(format!("  {label:14}{value}"))
}

/// The dotted names of the capabilities that are on. ACP marks one with `true` or with an empty object.
fn capabilities(name: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(members) if !members.is_empty() || name.is_empty() => {
            let group = name.trim_end_matches("Capabilities");
            let mut names = Vec::new();
            for (key, value) in members {
                if key != "_meta" {
                    let dotted = format!("{group}.{key}");
                    names.extend(capabilities(dotted.trim_start_matches('.'), value));
                }
            }
            names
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
