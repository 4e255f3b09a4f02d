//! `launcher run`, `launcher term`, `launcher exec` and `launcher explain`.

use std::{fs::File, process::ExitCode, sync::Arc};

use acpack_format::Locations;
use clap::{ArgMatches, parser::ValueSource};

use super::{
    arguments::Explaining,
    inherited::Inherited,
    launch_options::LaunchOptions,
    output,
    settings::{self, Combined},
};
use crate::{
    events::{Events, Exit},
    gate,
    launch::Resolved,
    policy::{Explanation, LaunchSpec, Program, Snapshot},
    refusal::{Code, EXIT_REFUSED, Refusal},
};

/// `matches` is the command line that gave `options`.
pub fn main(
    options: LaunchOptions,
    matches: &ArgMatches,
    program: Program,
    explaining: Explaining,
    locations: Locations,
) -> ExitCode {
    let has_client = program == Program::Agent && !explaining.explain;
    let Inherited {
        events,
        credentials,
        owner,
    } = match Inherited::adopt(&options) {
        Ok(inherited) => inherited,
        Err(refusal) => return refuse(refusal, &Events::new(None), has_client),
    };
    let events = Arc::new(Events::new(events));
    let combined =
        match settings::combine(&options, matches, program, locations, explaining.explain) {
            Ok(combined) => combined,
            Err(refusal) => return refuse(refusal, &events, has_client),
        };
    if let Err(refusal) = check_snapshot(&options, matches, &combined.spec) {
        return refuse(refusal, &events, has_client);
    }
    let outcome = if explaining.explain {
        explain(&combined, credentials, &events, explaining.json)
    } else {
        launch(&combined.spec, credentials, owner, &events)
    };
    outcome.unwrap_or_else(|refusal| refuse(combined.add_source(refusal), &events, has_client))
}

/// The environment and the settings say what launches use where they can. A flag takes effect or is refused.
fn check_snapshot(
    options: &LaunchOptions,
    matches: &ArgMatches,
    spec: &LaunchSpec,
) -> Result<(), Refusal> {
    let is_flag = matches.value_source("snapshot") == Some(ValueSource::CommandLine);
    if is_flag && options.policy.snapshot == Snapshot::Shared && spec.snapshot != Snapshot::Shared {
        return Err(Code::SettingsInvalid.because(
            "--snapshot shared cannot be used with --isolation none, since an unconfined agent could change \
             the copy under other launches; drop one of the two",
        ));
    }
    Ok(())
}

fn launch(
    spec: &LaunchSpec,
    credentials: Option<File>,
    owner: Option<File>,
    events: &Arc<Events>,
) -> Result<ExitCode, Refusal> {
    let needs_credential = spec.program.is_packs();
    let resolved = Resolved::new(spec, credentials, needs_credential)?;
    let planned = resolved.plan()?;
    let confined = planned.confine(owner, events)?;
    let admitted = confined.admit()?;
    let exit = admitted.run(events)?;
    events.exit(&exit);
    Ok(exit.status.into())
}

fn explain(
    Combined { spec, rules }: &Combined,
    credentials: Option<File>,
    events: &Events,
    json: bool,
) -> Result<ExitCode, Refusal> {
    let needs_credential = false;
    let resolved = Resolved::new(spec, credentials, needs_credential)?;
    let (pinned, policy) = resolved.plan()?.explain(events)?;
    output::print(&Explanation::new(&policy, &pinned.pack, rules), json)?;
    Ok(ExitCode::SUCCESS)
}

fn refuse(refusal: Refusal, events: &Events, has_client: bool) -> ExitCode {
    events.exit(&Exit::refused(refusal.clone()));
    if has_client {
        gate::answer_refusal(&refusal);
    }
    EXIT_REFUSED.into()
}
