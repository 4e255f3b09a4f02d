//! `launcher doctor`: tries each mode's whole set-up on this host, with no pack, and reports.

use std::fmt;

use acpack_format::{Locations, Profile, printable};
use serde::Serialize;

use super::output;
use crate::{
    events::Events,
    host,
    policy::{self, Guarantee, Inputs, Isolation, Mode, Permissions, ResolvedPath},
    process::{Guardian, SetUp, Wiring},
    refusal::{Code, OrRefuse, Refusal},
    state::launch_folder::LaunchFolder,
};

#[derive(Serialize)]
struct Report {
    /// The mode that `--isolation auto` takes.
    auto: Option<Mode>,
    modes: Vec<Trial>,
    /// Why a launch would be refused with the current folder as its workspace, on a host where some mode works.
    workspace_refusal: Option<Refusal>,
    guarantees: Vec<Enforcement>,
    outside_guarantees: Vec<&'static str>,
    /// Why nothing can be launched, and what to change.
    refusal: Option<Refusal>,
}

#[derive(Serialize)]
struct Trial {
    #[serde(flatten)]
    mode: Mode,
    refusal: Option<Refusal>,
}

#[derive(Serialize)]
struct Enforcement {
    guarantee: Guarantee,
    enforced_by: Option<&'static str>,
}

pub fn examine(locations: &Locations, json: bool) -> Result<(), Refusal> {
    let report = match host::modes(Isolation::Auto) {
        Ok(modes) => {
            let trial = |&mode| Trial {
                mode,
                refusal: try_modes(locations, &[mode], Workspace::Temporary).err(),
            };
            let mut report = Report::of(modes.iter().map(trial).collect());
            if report.auto.is_some() {
                if let Some(caveat) = host::kernel_caveat() {
                    report.outside_guarantees.push(caveat);
                }
                report.workspace_refusal = try_modes(locations, &modes, Workspace::Current).err();
            }
            report
        }
        Err(refusal) => Report {
            refusal: Some(refusal),
            ..Report::of(Vec::new())
        },
    };
    output::print(&report, json)?;
    match report.refusal {
        Some(refusal) => Err(refusal),
        None => Ok(()),
    }
}

#[derive(Clone, Copy)]
enum Workspace {
    /// The launch's own temporary folder, which shows what the host can do.
    Temporary,
    Current,
}

/// Sets up a sandbox in the first of `modes` that works.
fn try_modes(locations: &Locations, modes: &[Mode], workspace: Workspace) -> Result<(), Refusal> {
    let mut guardian = Guardian::spawn()?;
    guardian.start_supervisor(modes[0]);
    let folder = LaunchFolder::create(locations)?;
    let profile: Profile = serde_json::from_str(r#"{"command":"none"}"#)
        .or_refuse(Code::Internal, "make a profile")?;
    let permissions = Permissions {
        workspace: ".".into(),
        ..Permissions::default()
    };
    let host = match workspace {
        Workspace::Temporary => {
            host::gather_for_trial(ResolvedPath::direct(&folder.layout.tmp), locations)?
        }
        Workspace::Current => host::gather(&permissions, locations)?,
    };
    let inputs = Inputs {
        permissions: &permissions,
        host: &host,
        profile: &profile,
        agent_files: None,
        layout: &folder.layout,
    };
    let mut candidates = Vec::new();
    for &mode in modes {
        candidates.push(policy::plan_sandbox(inputs, mode)?);
    }
    guardian.adopt(folder, None, &Events::new(None))?;
    SetUp::begin(&guardian, candidates, Wiring::Pipes).finish()?;
    Ok(())
}

impl Report {
    fn of(trials: Vec<Trial>) -> Self {
        let auto = trials
            .iter()
            .find(|trial| trial.refusal.is_none())
            .map(|trial| trial.mode);
        let refusal = match auto {
            Some(_) => None,
            None => trials.last().and_then(|weakest| weakest.refusal.clone()),
        };
        let enforcement = |guarantee: Guarantee| Enforcement {
            guarantee,
            enforced_by: auto.and_then(|mode| guarantee.mechanism(mode)),
        };
        Self {
            auto,
            modes: trials,
            workspace_refusal: None,
            guarantees: Guarantee::ALL.map(enforcement).into(),
            outside_guarantees: auto.map(Mode::outside_guarantees).unwrap_or_default(),
            refusal,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "Modes")?;
        for Trial { mode, refusal } in &self.modes {
            let verdict = match refusal {
                Some(refusal) => format!("does not work: {}", printable(&refusal.message)),
                None if self.auto == Some(*mode) => "works, and is what auto takes".into(),
                None => "works".into(),
            };
            writeln!(formatter, "  {mode}: {verdict}")?;
        }
        if self.modes.is_empty() {
            writeln!(formatter, "  no mode that confines works here")?;
        }
        if self.auto.is_some() {
            writeln!(formatter, "\nThe current folder as a workspace")?;
            match &self.workspace_refusal {
                Some(refusal) => {
                    writeln!(
                        formatter,
                        "  does not work: {}",
                        printable(&refusal.message)
                    )?;
                }
                None => writeln!(formatter, "  works")?,
            }
        }
        writeln!(formatter, "\nGuarantees")?;
        for Enforcement {
            guarantee,
            enforced_by,
        } in &self.guarantees
        {
            writeln!(
                formatter,
                "  {guarantee:9} {}",
                enforced_by.unwrap_or("NOT ENFORCED")
            )?;
        }
        if !self.outside_guarantees.is_empty() {
            writeln!(formatter, "\nOutside the guarantees")?;
        }
        for caveat in &self.outside_guarantees {
            writeln!(formatter, "  {caveat}")?;
        }
        Ok(())
    }
}
