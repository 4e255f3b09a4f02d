//! The launcher's part while the agent runs: carry its stdio and connections, and decide when it ends.

use std::{
    fs::File,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use acpack_format::{Profile, host::HostPattern};
use nix::sys::signal::Signal;

use crate::{
    admission::Admitted,
    egress::Proxy,
    events::{Cause, Events, Exit},
    gate::{Gate, Settings},
    policy::{FileGrants, Policy},
    process::stdio::{self, Ends},
    process::{self, Enclosure, Invocation, Report, Supervisor},
    refusal::{Code, OrRefuse, Refusal},
};

/// How long an agent has to exit by itself once its input has ended.
const EXIT_GRACE: Duration = Duration::from_millis(500);
/// How long it has between a signal and SIGKILL.
const SIGNAL_GRACE: Duration = Duration::from_secs(1);

enum Happening {
    Signal(Signal),
    OwnerGone,
    InputEnded,
    GuardianGone,
    /// The agent has exited and the supervisor has ended what it left, or the supervisor itself is gone.
    Ended(Option<(u8, usize)>),
    OutputDrained,
}

pub struct Running {
    enclosure: Enclosure,
    events: Arc<Events>,
    tell: Sender<Happening>,
    happenings: Receiver<Happening>,
}

impl Running {
    /// Starts to listen for signals and for the owner's end, and has the guardian survey the workspace.
    pub fn watch(
        enclosure: Enclosure,
        owner: Option<File>,
        events: &Arc<Events>,
    ) -> Result<Self, Refusal> {
        enclosure.begin_survey()?;
        let (tell, happenings) = mpsc::channel();
        let running = Self {
            enclosure,
            events: events.clone(),
            tell,
            happenings,
        };
        running.spawn(|tell| {
            while let Ok(signal) = process::handled_signals().wait() {
                let _ = tell.send(Happening::Signal(signal));
            }
        })?;
        if let Some(owner) = owner {
            running.spawn(move |tell| {
                stdio::pump(owner, io::sink());
                let _ = tell.send(Happening::OwnerGone);
            })?;
        }
        Ok(running)
    }

    pub fn await_survey(&self) -> Result<(), Refusal> {
        self.enclosure.await_survey()
    }

    fn spawn(&self, work: impl FnOnce(Sender<Happening>) + Send + 'static) -> Result<(), Refusal> {
        let tell = self.tell.clone();
        thread::Builder::new()
            .spawn(move || work(tell))
            .map(drop)
            .or_refuse(Code::Internal, "start a thread")
    }

    /// Starts the agent, and returns once its whole tree is dead and cleaned up. `acp` puts the gate on its stdio.
    pub fn run(
        mut self,
        admitted: Admitted,
        invocation: &Invocation,
        policy: &Policy,
        proxy: Proxy,
        stdio: Ends,
        acp: Option<&Profile>,
    ) -> Result<Exit, Refusal> {
        if let Some((cause, signal)) = self
            .happenings
            .try_iter()
            .find_map(|happening| happening.stop())
        {
            return Ok(Exit::new(128 + signal as u8, cause, 0));
        }
        let file_grants = FileGrants::of(policy);
        let (relay, gated) = stdio
            .relay(acp.is_some())
            .or_refuse(Code::Internal, "relay the agent's stdio")?;
        let supervisor = self.enclosure.start(admitted, invocation)?;
        let await_guardian = self.enclosure.guardians_end();
        self.spawn(move |tell| {
            await_guardian();
            let _ = tell.send(Happening::GuardianGone);
        })?;
        let opened = self.carry_reports(supervisor.clone(), proxy.clone())?;
        let gate = acp.zip(gated).map(|(profile, (to_agent, from_agent))| {
            let (tell, supervisor) = (self.tell.clone(), supervisor.clone());
            let settings = Settings {
                workspace: policy.workspace.clone(),
                granted: policy
                    .grants
                    .iter()
                    .map(|grant| grant.path.clone())
                    .collect(),
                profile: profile.clone(),
                sentinel_folder: policy.layout.sentinels.clone(),
                notify: self.events.notifier(),
                reach: Box::new(move |host, port| reach(host, port, &proxy, &supervisor, &opened)),
                on_end: Box::new(move || drop(tell.send(Happening::InputEnded))),
            };
            Gate::start(settings, to_agent, from_agent)
        });

        let exit = self.await_end(&supervisor, &relay, file_grants);
        self.enclosure.finish(&self.events);
        if let Some(gate) = gate {
            gate.finish(
                &Code::AgentExited
                    .because(format_args!("the agent ended with status {}", exit.status)),
            );
        }
        self.drain(relay, acp.is_none() && exit.cause == Cause::Exited)?;
        Ok(exit)
    }

    /// Acts on the supervisor's reports. Gives its answers to orders to open a loopback address.
    fn carry_reports(
        &self,
        supervisor: Arc<Supervisor>,
        proxy: Proxy,
    ) -> Result<Mutex<Receiver<bool>>, Refusal> {
        let (answer, opened) = mpsc::channel();
        let notify = self.events.notifier();
        self.spawn(move |tell| {
            let ended = loop {
                match supervisor.next_report() {
                    Some((Report::ProxyCaller, Some(caller))) => proxy.serve(caller),
                    Some((Report::LoopbackCaller(to), Some(caller))) => proxy.relay(caller, to),
                    // The connection was lost on the way, for want of a descriptor.
                    Some((Report::ProxyCaller | Report::LoopbackCaller(_), None)) => {}
                    Some((Report::Opened(done), _)) => drop(answer.send(done)),
                    Some((Report::Notice(notice), _)) => notify(notice),
                    Some((Report::Ended { status, leftover }, _)) => {
                        break Some((status, leftover));
                    }
                    None => break None,
                }
            };
            let _ = tell.send(Happening::Ended(ended));
        })?;
        Ok(Mutex::new(opened))
    }

    fn await_end(
        &self,
        supervisor: &Supervisor,
        relay: &stdio::Relay,
        mut file_grants: FileGrants,
    ) -> Exit {
        let mut cause = None;
        // The next, harder step, and when to take it.
        let mut escalation: Option<(Instant, Signal)> = None;
        loop {
            let until = escalation.map(|(at, _)| at.saturating_duration_since(Instant::now()));
            let signal = match self
                .happenings
                .recv_timeout(until.unwrap_or(file_grants.interval()))
            {
                Ok(Happening::Ended(Some((status, leftover)))) => {
                    return Exit::new(status, cause.unwrap_or(Cause::Exited), leftover);
                }
                Ok(Happening::Ended(None)) => {
                    return Exit::killed(cause.unwrap_or(Cause::SupervisorLost));
                }
                Ok(Happening::Signal(Signal::SIGWINCH)) => {
                    relay.resize();
                    continue;
                }
                Ok(Happening::InputEnded) => {
                    cause.get_or_insert(Cause::EndOfInput);
                    escalation.get_or_insert((Instant::now() + EXIT_GRACE, Signal::SIGTERM));
                    continue;
                }
                Ok(Happening::GuardianGone) => {
                    cause.get_or_insert(Cause::GuardianLost);
                    Signal::SIGKILL
                }
                Ok(other) => {
                    let Some((why, signal)) = other.stop() else {
                        continue;
                    };
                    cause.get_or_insert(why);
                    signal
                }
                Err(_) => match escalation {
                    // The guardian does the killing, so that a stuck supervisor cannot delay it.
                    Some((_, Signal::SIGKILL)) => {
                        return Exit::killed(cause.unwrap_or(Cause::Signal));
                    }
                    Some((_, signal)) => signal,
                    None => {
                        file_grants
                            .replaced()
                            .into_iter()
                            .for_each(|notice| self.events.notice(notice));
                        continue;
                    }
                },
            };
            supervisor.signal(signal);
            if !matches!(escalation, Some((_, Signal::SIGKILL))) {
                escalation = Some((Instant::now() + SIGNAL_GRACE, Signal::SIGKILL));
            }
        }
    }

    /// Waits for the last output to be passed on: for a moment, or if `patient`, until told to stop.
    fn drain(&self, mut relay: stdio::Relay, patient: bool) -> Result<(), Refusal> {
        let pumps = relay.take_output_pumps();
        self.spawn(move |tell| {
            pumps.into_iter().for_each(|pump| drop(pump.join()));
            let _ = tell.send(Happening::OutputDrained);
        })?;
        let limit = if patient { Duration::MAX } else { EXIT_GRACE };
        while let Ok(happening) = self.happenings.recv_timeout(limit) {
            if matches!(happening, Happening::OutputDrained)
                || (patient && happening.stop().is_some())
            {
                break;
            }
        }
        Ok(())
    }
}

impl Happening {
    /// If this asks the launch to stop: why, and the signal that tells the agent.
    fn stop(&self) -> Option<(Cause, Signal)> {
        match *self {
            Self::Signal(signal) if signal != Signal::SIGWINCH => Some((Cause::Signal, signal)),
            Self::OwnerGone => Some((Cause::OwnerGone, Signal::SIGTERM)),
            _ => None,
        }
    }
}

/// Makes an MCP server that the client named reachable: at its own address on loopback, or else through the proxy.
fn reach(
    host: &str,
    port: u16,
    proxy: &Proxy,
    supervisor: &Supervisor,
    opened: &Mutex<Receiver<bool>>,
) -> Result<(), Refusal> {
    let addresses: Vec<IpAddr> = match host.parse::<IpAddr>() {
        Ok(address) if address.is_loopback() => vec![address],
        _ if host == "localhost" => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
        _ => {
            proxy.allow_named(HostPattern {
                host: host.into(),
                wildcard: false,
                port: Some(port),
            });
            return Ok(());
        }
    };
    let opened = opened.lock().expect("no holder panics");
    let open = |address: &&IpAddr| {
        supervisor.open(SocketAddr::new(**address, port));
        opened.recv() == Ok(true)
    };
    if addresses.iter().filter(open).count() > 0 {
        return Ok(());
    }
    Err(Code::EndpointRefused.because(format_args!("{host}:{port} {}", crate::sandbox::UNOPENABLE)))
}
