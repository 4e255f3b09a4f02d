//! `launcher run` and `launcher exec`, and their `--explain`.

use std::{fs::File, process::ExitCode, sync::Arc};

use acpack_format::Locations;

use super::{inherited::Inherited, launch_options::LaunchOptions, output};
use crate::{
    events::{Events, Exit},
    gate,
    launch::Resolved,
    policy::{Explanation, LaunchSpec, Program},
    refusal::{EXIT_REFUSED, Refusal},
};

pub fn main(options: LaunchOptions, program: Program, locations: Locations) -> ExitCode {
    let has_client = program == Program::Agent && !options.explain;
    let Inherited {
        events,
        credentials,
        owner,
    } = match Inherited::adopt(&options) {
        Ok(inherited) => inherited,
        Err(refusal) => return refuse(refusal, &Events::new(None), has_client),
    };
    let events = Arc::new(Events::new(events));
    let spec = options.spec(program, locations);
    let outcome = if options.explain {
        explain(&spec, credentials, &events, options.json)
    } else {
        launch(&spec, credentials, owner, &events)
    };
    outcome.unwrap_or_else(|refusal| refuse(refusal, &events, has_client))
}

fn launch(
    spec: &LaunchSpec,
    credentials: Option<File>,
    owner: Option<File>,
    events: &Arc<Events>,
) -> Result<ExitCode, Refusal> {
    let needs_credential = spec.program == Program::Agent;
    let resolved = Resolved::new(spec, credentials, needs_credential)?;
    let planned = resolved.plan()?;
    let confined = planned.confine(owner, events)?;
    let admitted = confined.admit()?;
    let exit = admitted.run(events)?;
    events.exit(&exit);
    Ok(exit.status.into())
}

fn explain(
    spec: &LaunchSpec,
    credentials: Option<File>,
    events: &Events,
    json: bool,
) -> Result<ExitCode, Refusal> {
    let needs_credential = false;
    let resolved = Resolved::new(spec, credentials, needs_credential)?;
    let (pinned, policy) = resolved.plan()?.explain(events)?;
    let pack = &pinned.pack;
    output::print(
        &Explanation::new(&policy, pack.address, &pack.description),
        json,
    )?;
    Ok(ExitCode::SUCCESS)
}

fn refuse(refusal: Refusal, events: &Events, has_client: bool) -> ExitCode {
    events.exit(&Exit::refused(refusal.clone()));
    if has_client {
        gate::answer_refusal(&refusal);
    }
    EXIT_REFUSED.into()
}
