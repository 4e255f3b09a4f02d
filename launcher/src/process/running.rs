//! The launcher's part while the agent runs: carry its stdio and connections, and decide when it ends.

use std::{
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use acpack_format::Profile;
use rustix::process::Signal;

use super::{
    guardian_handle::Guardian,
    inbox::{HANDLED_SIGNALS, Inbox, Update},
    invocation::Invocation,
    mcp_servers::McpServers,
    published,
    reports::Reports,
    set_up::ReadySandbox,
    stdio::Relay,
    supervisor_handle::Supervisor,
};
use crate::{
    admission::Verified,
    egress::{Proxy, direct::Direct},
    events::{Cause, Events, Exit},
    gate::{Gate, Settings},
    host::FileGrants,
    policy::{Breach, Limit, SandboxPolicy},
    refusal::{Code, OrRefuse, Refusal},
    sandbox,
    sys::signals::{self, Whom},
};

/// How long an agent has to exit by itself once its input has ended.
const EXIT_GRACE: Duration = Duration::from_millis(500);
/// How long an agent has between a signal and SIGKILL.
const SIGNAL_GRACE: Duration = Duration::from_secs(1);

/// What a running launch takes over from the set-up.
pub struct Start {
    pub invocation: Invocation,
    pub sandbox: ReadySandbox,
    pub guardian: Guardian,
    pub proxy: Proxy,
    pub inbox: Inbox,
    pub events: Arc<Events>,
}

pub struct Running {
    guardian: Guardian,
    supervisor: Arc<Supervisor>,
    inbox: Inbox,
    events: Arc<Events>,
    relay: Relay,
    gate: Option<Gate>,
    file_grants: FileGrants,
    timed_out: Option<Breach>,
}

/// The signal that the agent gets next, unless it has ended by then.
#[derive(Clone, Copy)]
struct Escalation {
    at: Instant,
    signal: Signal,
}

impl Running {
    /// `gated_by` is the profile for the gate, if the agent's stdio goes through one.
    pub fn start(
        start: Start,
        verified: Verified,
        policy: &SandboxPolicy,
        gated_by: Option<&Profile>,
    ) -> Result<Self, Refusal> {
        let Start {
            invocation,
            sandbox,
            mut guardian,
            proxy,
            inbox,
            events,
        } = start;
        let file_grants = FileGrants::of(policy);
        let published = published::listen(policy)?;
        let (relay, gated_pipes) = sandbox
            .stdio
            .relay(gated_by.is_some())
            .or_refuse(Code::Internal, "relay the agent's stdio")?;
        let supervisor = Arc::new(sandbox.supervisor);
        supervisor.start(verified, invocation)?;
        guardian.watch(policy, sandbox.segment_list, &events.notifier())?;
        if let Some(seconds) = policy.limits.allowed(Limit::Time) {
            inbox.post_result_of(move || await_timeout(seconds))?;
        }
        for (listener, port) in published {
            supervisor.publish(listener, port);
        }

        let follow_guardian = guardian.follower(events.notifier());
        inbox.post_result_of(move || {
            follow_guardian();
            Update::GuardianGone
        })?;
        let (loopback_opened, answers) = mpsc::channel();
        let reports = Reports {
            supervisor: supervisor.clone(),
            proxy: proxy.clone(),
            direct: Direct::new(proxy.clone()),
            notify: events.notifier(),
            loopback_opened,
            post: Box::new(inbox.poster()),
        };
        inbox.post_result_of(move || reports.carry())?;

        let mut gate = None;
        if let (Some(profile), Some(pipes)) = (gated_by, gated_pipes) {
            let servers = McpServers {
                proxy: proxy.clone(),
                supervisor: supervisor.clone(),
                answers: Mutex::new(answers),
            };
            let post = inbox.poster();
            let linker = proxy.clone();
            let settings = Settings {
                workspace: policy.workspace.clone(),
                granted: policy
                    .grants
                    .iter()
                    .map(|grant| grant.path.clone())
                    .collect(),
                profile: profile.clone(),
                sentinel_folder: policy.layout.sentinels.clone(),
                notify: events.notifier(),
                reach: Box::new(move |host, port| servers.make_reachable(host, port)),
                link: Box::new(move |access| linker.link_mcp_server(access, sandbox.proxy_address)),
                on_end: Box::new(move || post(Update::InputEnded)),
            };
            let started = Gate::start(settings, pipes.to_agent, pipes.from_agent)
                .or_refuse(Code::Internal, "start a thread")?;
            proxy.ask_with(started.asker());
            gate = Some(started);
        }
        Ok(Self {
            guardian,
            supervisor,
            inbox,
            events,
            relay,
            gate,
            file_grants,
            timed_out: None,
        })
    }

    /// Returns once the agent's whole tree is dead and cleaned up.
    pub fn wait(mut self) -> Result<Exit, Refusal> {
        let mut exit = self.await_end();
        if let Some(gate) = &mut self.gate {
            gate.expect_finish();
        }
        self.supervisor.dismiss();
        if let Some(tally) = self.guardian.finish() {
            exit = exit.with_tally(tally);
        }
        if let Some(breach) = self.timed_out {
            exit = exit.with_breach(breach);
        }
        if let Some(notice) = exit.notice() {
            self.events.notice(notice);
        }
        // A command that ended by itself has all its output passed on, however slowly the caller reads.
        let wants_all_output =
            self.gate.is_none() && matches!(exit.cause, Cause::Exited | Cause::OutOfMemory);
        if let Some(gate) = self.gate.take() {
            gate.finish(&exit.error_for_client());
        }
        self.drain_output(wants_all_output);
        Ok(exit)
    }

    fn await_end(&mut self) -> Exit {
        sandbox::wake_promptly();
        // The first reason to end is the one that is reported.
        let mut cause = None;
        let mut escalation: Option<Escalation> = None;
        loop {
            let limit = match escalation {
                Some(next) => next.at.saturating_duration_since(Instant::now()),
                None => self.file_grants.poll_interval(),
            };
            match (self.inbox.next(limit), escalation) {
                (
                    Some(Update::AgentEnded {
                        status,
                        leftover_processes,
                    }),
                    _,
                ) => {
                    return Exit::new(status, cause.unwrap_or(Cause::Exited), leftover_processes);
                }
                (Some(Update::SupervisorGone), _) => {
                    return Exit::killed(cause.unwrap_or(Cause::SupervisorLost));
                }
                (Some(Update::Stop(request)), _) => {
                    cause.get_or_insert(request.cause);
                    self.signal_agent(request.signal, &mut escalation);
                }
                (Some(Update::TimedOut(breach)), _) if cause.is_none() => {
                    cause = Some(Cause::Timeout);
                    self.timed_out = Some(breach);
                    self.signal_agent(Signal::TERM, &mut escalation);
                }
                (Some(Update::GuardianGone), _) => {
                    cause.get_or_insert(Cause::GuardianLost);
                    self.signal_agent(Signal::KILL, &mut escalation);
                }
                (Some(Update::InputEnded), _) => {
                    cause.get_or_insert(Cause::EndOfInput);
                    escalation.get_or_insert(Escalation {
                        at: Instant::now() + EXIT_GRACE,
                        signal: Signal::TERM,
                    });
                }
                (Some(Update::TerminalResized), _) => self.relay.resize(),
                (Some(Update::Suspend), _) => self.suspend(Whom::Process),
                (Some(Update::AgentStopped), None) => {
                    self.relay.settle_output();
                    // Ctrl-Z on the caller's own terminal would stop a script that wraps the launcher too.
                    self.suspend(Whom::Group);
                }
                (Some(Update::OutputDrained | Update::TimedOut(_) | Update::AgentStopped), _) => {}
                // The guardian does the killing, so that a stuck supervisor cannot delay it.
                (None, Some(due)) if due.signal == Signal::KILL => {
                    return Exit::killed(cause.unwrap_or(Cause::Signal));
                }
                (None, Some(due)) => self.signal_agent(due.signal, &mut escalation),
                (None, None) => {
                    for notice in self.file_grants.take_replaced() {
                        self.events.notice(notice);
                    }
                }
            }
        }
    }

    /// Stops the agent's tree and then this process. Returns once both have been continued.
    fn suspend(&self, whom: Whom) {
        self.supervisor.pause();
        self.relay.release_terminal();
        // If either of these fails, the launch simply goes on.
        let _ = signals::take_default_action(Signal::TSTP, whom, &HANDLED_SIGNALS);
        let _ = self.relay.take_terminal();
        self.supervisor.resume();
    }

    /// Sends `signal`, and sets the time for SIGKILL unless an earlier signal has.
    fn signal_agent(&self, signal: Signal, escalation: &mut Option<Escalation>) {
        self.supervisor.signal(signal);
        if escalation.is_none_or(|next| next.signal != Signal::KILL) {
            *escalation = Some(Escalation {
                at: Instant::now() + SIGNAL_GRACE,
                signal: Signal::KILL,
            });
        }
    }

    /// Waits for the last output to be passed on: for a moment, or with `wants_all` until the caller asks to stop.
    fn drain_output(&mut self, wants_all: bool) {
        let pumps = Arc::new(Mutex::new(self.relay.take_output_pumps()));
        let await_pumps = move || {
            for pump in pumps.lock().expect("no holder panics").drain(..) {
                let _ = pump.join();
            }
            Update::OutputDrained
        };
        // With the process table full, this thread has to do the waiting itself.
        if self.inbox.post_result_of(await_pumps.clone()).is_err() && wants_all {
            await_pumps();
            return;
        }
        let limit = if wants_all { Duration::MAX } else { EXIT_GRACE };
        loop {
            match self.inbox.next(limit) {
                None | Some(Update::OutputDrained) => return,
                Some(Update::Stop(_)) if wants_all => return,
                Some(_) => {}
            }
        }
    }
}

fn await_timeout(seconds: u64) -> Update {
    sandbox::wake_promptly();
    thread::sleep(Duration::from_secs(seconds));
    Update::TimedOut(Breach {
        limit: Limit::Time,
        allowed: seconds,
        used: seconds,
    })
}
