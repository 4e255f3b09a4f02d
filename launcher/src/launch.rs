//! `launcher run` and `launcher exec`: resolve the pin, plan, confine, admit, start, supervise, clean up.

use std::{ffi::OsString, fs::File, os::fd::AsFd, sync::Arc};

use acpack_format::{Locations, Profile};

use crate::{
    admission::{self, Pinned},
    cli::Launch,
    credentials,
    egress::{self, Proxy},
    events::{Events, Exit, Phases, Receipt},
    gate,
    policy::{self, Layout, Policy, Request},
    process::running::Running,
    process::stdio::Wiring,
    process::{Enclosure, Invocation, Ready},
    refusal::{Code, EXIT_REFUSED, OrRefuse, Refusal},
    sandbox,
    state::home,
    state::session::Session,
    sys,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose<'a> {
    /// The pack's agent, behind the ACP gate.
    Acp,
    /// This command, with plain stdio.
    Exec(&'a [OsString]),
}

/// Gives the launcher's exit status.
pub fn main(options: &Launch, locations: &Locations, purpose: Purpose) -> u8 {
    let (events, outcome) = match Descriptors::adopt(options) {
        Ok(Descriptors {
            events,
            credentials,
            owner,
        }) => {
            let events = Arc::new(Events::new(events));
            let outcome = launch(options, locations, purpose, &events, credentials, owner);
            (events, outcome)
        }
        Err(refusal) => (Arc::new(Events::new(None)), Err(refusal)),
    };
    match outcome {
        Ok(None) => 0,
        Ok(Some(exit)) => {
            events.exit(&exit);
            exit.status
        }
        Err(refusal) => {
            events.exit(&Exit::refused(refusal.clone()));
            if purpose == Purpose::Acp && !options.explain {
                gate::answer_refusal(&refusal);
            }
            EXIT_REFUSED
        }
    }
}

/// Gives how the agent ended, or nothing after `--explain`.
fn launch(
    options: &Launch,
    locations: &Locations,
    purpose: Purpose,
    events: &Arc<Events>,
    credentials: Option<File>,
    owner: Option<File>,
) -> Result<Option<Exit>, Refusal> {
    let mut phases = Phases::start();
    let pinned = admission::resolve(locations, &options.pack)?;
    let Pinned { pack, .. } = &pinned;
    let needs_credential = purpose == Purpose::Acp && !options.explain;
    let credentials =
        credentials::bind(&pack.profile, &options.bind, credentials, needs_credential)?;

    let (layout, scratch) = Layout::create(locations)?;
    let mut request = Request::gather(
        &options.allowed,
        locations,
        layout,
        &pack.profile,
        &credentials,
    )?;
    // `--explain` tries the set-up to learn the mode, but creates no session for that.
    let session = options.session.as_ref().filter(|_| !options.explain);
    request.keep_home(session);
    let modes = crate::host::modes(options.isolation)?;
    let policies = modes
        .into_iter()
        .map(|mode| policy::plan(&request, mode))
        .collect::<Result<Vec<_>, _>>()?;
    if purpose == Purpose::Acp {
        gate::check_configuration(&pack.profile.refuse, &request.workspace.path)?;
    }
    let session = session
        .map(|id| Session::open(locations, id, pack, &request))
        .transpose()?;
    phases.finish("plan");

    // The guardian holds these until the tree is dead, even if the launcher is killed.
    let held: Vec<_> = [scratch.as_fd()]
        .into_iter()
        .chain(session.as_ref().map(AsFd::as_fd))
        .collect();
    let wiring = if purpose == Purpose::Acp {
        Wiring::Pipes
    } else {
        Wiring::like_own()
    };
    let enclosure = Enclosure::begin(&policies, wiring, &held, events)?;
    if options.explain {
        let mode = enclosure.ready(&policies)?.policy.mode;
        request.keep_home(options.session.as_ref());
        return crate::print(&policy::plan(&request, mode)?.explain(pack), options.json)
            .map(|()| None);
    }

    // While the sandbox is set up, all that does not depend on its mode.
    sandbox::drop_privileges(policies[0].mode)?;
    let placeholders = credentials
        .iter()
        .map(|bound| (bound.name.to_string(), bound.placeholder.clone().into()))
        .collect();
    let proxy = Proxy::start(
        request.network.clone(),
        credentials,
        &request.layout.trust,
        events.notifier(),
    )?;
    let verification = pack.begin()?;
    home::furnish(
        &request.layout,
        &pack.profile,
        &request.user_home.path,
        &request.workspace.path,
    )?;
    let Ready {
        policy,
        snapshot,
        stdio,
        proxy_address,
    } = enclosure.ready(&policies)?;
    let running = Running::watch(enclosure, owner, events)?;
    phases.finish("confine");

    let admitted = admission::admit(verification, snapshot)?;
    phases.finish("admit");
    running.await_survey()?;
    phases.finish("survey");

    let invocation = invocation(
        purpose,
        policy,
        &pack.profile,
        placeholders,
        wiring,
        proxy_address,
    );
    events.receipt(&Receipt::new(
        &pinned,
        policy,
        &admitted,
        purpose,
        options.session.as_ref(),
        phases,
    ));
    let acp = (purpose == Purpose::Acp).then_some(&pack.profile);
    running
        .run(admitted, &invocation, policy, proxy, stdio, acp)
        .map(Some)
}

fn invocation(
    purpose: Purpose,
    policy: &Policy,
    profile: &Profile,
    placeholders: Vec<(String, OsString)>,
    wiring: Wiring,
    proxy: std::net::SocketAddr,
) -> Invocation {
    let argv = match purpose {
        Purpose::Exec(command) => command.to_vec(),
        Purpose::Acp => {
            let args = profile
                .args
                .iter()
                .map(|arg| arg.expand(policy.layout.folders(&policy.workspace)));
            [policy.layout.snapshot.join(&profile.command).into()]
                .into_iter()
                .chain(args)
                .collect()
        }
    };
    let mut environment: Vec<(String, OsString)> = Vec::new();
    environment.extend(wiring.terminal_type().map(|kind| ("TERM".into(), kind)));
    environment.extend(
        policy
            .environment
            .iter()
            .map(|(name, value)| (name.clone(), value.into())),
    );
    environment.extend(
        egress::environment(proxy, &policy.layout.trust)
            .into_iter()
            .map(|(n, v)| (n.into(), v)),
    );
    environment.extend(placeholders);
    Invocation { argv, environment }
}

/// The descriptors that the caller named. All others that it left open are closed.
struct Descriptors {
    events: Option<File>,
    credentials: Option<File>,
    owner: Option<File>,
}

impl Descriptors {
    fn adopt(options: &Launch) -> Result<Self, Refusal> {
        let numbers = [options.events_fd, options.credentials_fd, options.owner_fd];
        let adopted = sys::adopt_inherited(numbers)
            .or_refuse(Code::Internal, "list descriptors in /dev/fd")?;
        for (index, flag) in ["--events-fd", "--credentials-fd", "--owner-fd"]
            .into_iter()
            .enumerate()
        {
            if let (Some(number), None) = (numbers[index], &adopted[index]) {
                let rule = "must be an open descriptor, above 2, that no other option names";
                return Err(Code::DescriptorInvalid.because(format_args!("{flag} {number} {rule}")));
            }
        }
        let [events, credentials, owner] = adopted.map(|descriptor| descriptor.map(File::from));
        Ok(Self {
            events,
            credentials,
            owner,
        })
    }
}
