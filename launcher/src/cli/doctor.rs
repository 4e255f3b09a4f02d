//! `launcher doctor`: tries each mode's whole set-up on this host, with no pack, and reports.

use std::{fmt, os::fd::AsFd};

use acpack_format::{Locations, Profile, printable};
use serde::Serialize;

use crate::{
    cli::Isolation,
    events::Events,
    policy::{self, Guarantee, Layout, Mode, Request},
    process::Enclosure,
    process::stdio::Wiring,
    refusal::{Code, OrRefuse, Refusal},
};

#[derive(Serialize)]
struct Report {
    /// The mode that `--isolation auto` takes.
    auto: Option<Mode>,
    modes: Vec<Trial>,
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
    let (modes, mut refusal) =
        crate::host::modes(Isolation::Auto).map_or_else(|no| (vec![], Some(no)), |all| (all, None));
    let modes: Vec<_> = modes
        .into_iter()
        .map(|mode| Trial {
            mode,
            refusal: try_mode(locations, mode).err(),
        })
        .collect();
    let auto = modes
        .iter()
        .find(|trial| trial.refusal.is_none())
        .map(|trial| trial.mode);
    if let (None, Some(last)) = (auto, modes.last()) {
        refusal.clone_from(&last.refusal);
    }
    let enforcement = |guarantee: Guarantee| Enforcement {
        guarantee,
        enforced_by: auto.and_then(|mode| guarantee.mechanism(mode)),
    };
    let report = Report {
        auto,
        modes,
        guarantees: Guarantee::ALL.map(enforcement).into(),
        outside_guarantees: auto.map(Mode::outside_guarantees).unwrap_or_default(),
        refusal,
    };
    crate::print(&report, json)?;
    report.refusal.map_or(Ok(()), Err)
}

fn try_mode(locations: &Locations, mode: Mode) -> Result<(), Refusal> {
    let profile: Profile = serde_json::from_str(r#"{"command":"none"}"#)
        .or_refuse(Code::Internal, "make a profile")?;
    let (layout, scratch) = Layout::create(locations)?;
    let policy = policy::plan(&Request::trial(locations, layout, &profile)?, mode)?;
    let policies = [policy];
    Enclosure::begin(
        &policies,
        Wiring::Pipes,
        &[scratch.as_fd()],
        &Events::new(None),
    )?
    .ready(&policies)
    .map(drop)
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
        self.outside_guarantees
            .iter()
            .try_for_each(|caveat| writeln!(formatter, "  {caveat}"))
    }
}
