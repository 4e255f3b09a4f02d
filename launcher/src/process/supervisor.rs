//! The supervisor's process: the agent's parent. It builds the sandbox, then stands between the agent and the launcher.

use std::{
    fs::File,
    net::{SocketAddr, TcpListener},
    os::fd::{AsFd, OwnedFd},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, Scope},
};

use rustix::{
    process::{Pid, Signal, WaitOptions, wait},
    stdio::{dup2_stderr, stdin},
};

use super::{
    agent,
    channel::Channel,
    descriptor::Descriptor,
    invocation::Invocation,
    protocol::{AgentReport, SupervisorOrder, SupervisorReport},
    stdio::Wiring,
    supervisor_ports::{Ports, ToLauncher, listen_for_proxy},
};
use crate::{
    events::status_after_signal,
    policy::{Limit, Mode, SandboxPolicy},
    refusal::{Code, OrRefuse, Refusal},
    sandbox::{self, Egress, Mediator, Sandbox},
    sys,
};

/// A sandbox with a confined process waiting in it.
struct Prepared {
    agent: Pid,
    to_agent: Channel<Invocation, AgentReport>,
    proxy: TcpListener,
    proxy_address: SocketAddr,
    /// Where the agent's supervised calls arrive.
    calls: Option<OwnedFd>,
}

/// `entered` says whether this process got into the mode's namespaces.
pub fn main(entered: Result<(), Refusal>, mode: Mode, launcher: &ToLauncher) {
    let Ok(SupervisorOrder::Confine { policy, wiring }) = launcher.receive() else {
        return;
    };
    assert_eq!(policy.mode, mode, "the policy is for another supervisor");
    match entered.and_then(|()| prepare(&policy, wiring, launcher)) {
        Ok(prepared) => supervise(prepared, &policy, launcher),
        Err(refusal) => launcher.post(&SupervisorReport::Failed(refusal)),
    }
}

fn prepare(
    policy: &SandboxPolicy,
    wiring: Wiring,
    launcher: &ToLauncher,
) -> Result<Prepared, Refusal> {
    // A process that acts for the agent should hold nothing of the caller's. The guardian's stdin is /dev/null.
    dup2_stderr(stdin()).or_refuse(Code::Internal, "let go of stderr")?;
    let snapshot = sandbox::enclose(policy)?;
    let (proxy, proxy_address) = listen_for_proxy(&policy.services)
        .or_refuse(Code::IsolationUnavailable, "listen on loopback")?;
    let (agents_stdio, launchers_ends) = wiring
        .connect()
        .or_refuse(Code::Internal, "make the agent's stdio")?;
    let sandbox = Sandbox::new(policy, &agents_stdio, proxy_address)?;

    let (to_agent, to_supervisor) =
        Channel::pair().or_refuse(Code::Internal, "start the agent's process")?;
    let mut keep = vec![to_supervisor.as_fd()];
    keep.extend(agents_stdio.iter().map(AsFd::as_fd));
    keep.extend(sandbox.descriptor());
    let agent = sys::fork(&keep, || {
        agent::main(policy, &sandbox, wiring, &agents_stdio, &to_supervisor)
    })
    .or_refuse(Code::Internal, "start the agent's process")?;
    drop(to_supervisor);
    // The agent's process is busy confining itself meanwhile.
    #[cfg(target_os = "linux")]
    if policy.mode != Mode::None {
        sandbox::try_grants(policy)?;
        sandbox::self_check::reach_proxy(proxy_address)?;
    }
    let calls = await_confinement(&to_agent)?;
    #[cfg(target_os = "linux")]
    if let Some(calls) = &calls
        && !sandbox::self_check::answer_trial_call(policy.mode, calls.as_fd(), &to_agent)?
    {
        await_confinement(&to_agent)?;
        return Err(Code::Internal.because("the agent's process answered out of turn"));
    }
    sandbox.confirm(agent)?;

    launcher.post(&SupervisorReport::Ready {
        snapshot: Descriptor(snapshot),
        stdio: launchers_ends,
        proxy_address,
        segment_list: open_segment_list(policy),
    });
    Ok(Prepared {
        agent,
        to_agent,
        proxy,
        proxy_address,
        calls,
    })
}

/// Gives the descriptor on which the agent's supervised calls arrive, or the refusal of the agent's process.
fn await_confinement(
    to_agent: &Channel<Invocation, AgentReport>,
) -> Result<Option<OwnedFd>, Refusal> {
    let report = to_agent.receive();
    match report.or_refuse(Code::Internal, "hear from the agent's process")? {
        AgentReport::Confined { calls } => Ok(calls.map(|calls| calls.0)),
        AgentReport::Failed(refusal) => Err(refusal),
    }
}

/// It shows the IPC namespace of the process that opens it, so the guardian cannot. A kernel may have no System V IPC.
fn open_segment_list(policy: &SandboxPolicy) -> Option<Descriptor> {
    policy.limits.allowed(Limit::Memory)?;
    File::open("/proc/sysvipc/shm").ok().map(Descriptor::new)
}

fn supervise(prepared: Prepared, policy: &SandboxPolicy, launcher: &ToLauncher) -> ! {
    let Prepared {
        agent,
        to_agent,
        proxy,
        proxy_address,
        calls,
    } = prepared;
    let notify = |notice| launcher.post(&SupervisorReport::Notice(notice));
    let mediator = Mediator::new(policy, calls, proxy_address, &notify, launcher);
    let supervision = Supervision {
        agent,
        launcher,
        mediator: &mediator,
        ports: Ports::new(launcher, &mediator),
        started: OnceLock::new(),
        is_paused: AtomicBool::new(false),
    };
    thread::scope(|scope| {
        // The threads start before the agent, so that a full process table refuses the launch and kills no agent.
        let ready = spawn(scope, || {
            // A report about the agent's first call must not overtake the one that it has started.
            supervision.started.wait();
            mediator.serve(scope);
        })
        .and_then(|()| spawn(scope, || supervision.follow_orders(scope)))
        .and_then(|()| {
            spawn(scope, || {
                supervision
                    .ports
                    .pass_proxy_connections(&proxy, proxy_address)
            })
        })
        .and_then(|()| supervision.ports.open_services(&policy.services, scope));
        let is_job = start_agent(ready, &to_agent, launcher).unwrap_or_else(|refusal| {
            launcher.post(&SupervisorReport::Failed(refusal));
            sys::exit(0)
        });
        let _ = supervision.started.set(is_job);

        let status = supervision.await_exit(is_job);
        let mut leftover_processes = sandbox::end_descendants(&policy.layout);
        if is_job {
            leftover_processes = leftover_processes.saturating_sub(sys::job::ANCHORS);
        }
        supervision.mediator.finish();
        // Where orphans are neither adopted nor confined, their group is all that is left to know them by.
        sandbox::signal_group(agent, Signal::KILL);
        launcher.post(&SupervisorReport::Ended {
            status,
            leftover_processes,
        });
        sys::exit(0)
    })
}

fn spawn<'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() + Send + 'scope,
) -> Result<(), Refusal> {
    thread::Builder::new()
        .spawn_scoped(scope, work)
        .or_refuse(Code::Internal, "start a thread")?;
    Ok(())
}

/// Waits until the launcher has admitted the pack. Only then does it listen for a refusal, such as that in `ready`.
/// Gives whether the agent is a job.
fn start_agent(
    ready: Result<(), Refusal>,
    to_agent: &Channel<Invocation, AgentReport>,
    launcher: &ToLauncher,
) -> Result<bool, Refusal> {
    let Ok(SupervisorOrder::Start(invocation)) = launcher.receive() else {
        return Err(Code::Internal.because("the launcher gave up"));
    };
    ready?;
    to_agent.post(&invocation);
    // A successful exec closes the channel, and a failed one says why.
    if let Ok(AgentReport::Failed(refusal)) = to_agent.receive() {
        return Err(refusal);
    }
    launcher.post(&SupervisorReport::Started);
    Ok(invocation.is_job)
}

impl Egress for ToLauncher {
    fn ask(&self, question: u64, address: SocketAddr) {
        self.post(&SupervisorReport::MayConnect { question, address });
    }

    fn record_service(&self, service: String) {
        self.post(&SupervisorReport::ServiceUsed { service });
    }

    fn answer_queries(&self, socket: OwnedFd) {
        let socket = Descriptor(socket);
        self.post(&SupervisorReport::NameQueries { socket });
    }
}

/// What the supervisor's threads share.
struct Supervision<'a> {
    agent: Pid,
    launcher: &'a ToLauncher,
    mediator: &'a Mediator<'a>,
    ports: Ports<'a>,
    /// Set once the main thread has taken the order to start, and the agent runs. It holds whether that is a job.
    started: OnceLock<bool>,
    is_paused: AtomicBool,
}

impl Supervision<'_> {
    fn follow_orders<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let is_job = *self.started.wait();
        sandbox::wake_promptly();
        let mut paused = None;
        while let Ok(order) = self.launcher.receive() {
            match order {
                SupervisorOrder::Confine { .. } | SupervisorOrder::Start(_) => break,
                SupervisorOrder::ConnectionTaken => self.ports.note_taken(),
                SupervisorOrder::Signal { number } => {
                    if let Some(signal) = Signal::from_named_raw(number) {
                        sandbox::stop_crowd_outside(self.agent);
                        sandbox::signal_group(self.agent, signal);
                    }
                }
                SupervisorOrder::Pause => {
                    self.is_paused.store(true, Ordering::SeqCst);
                    paused.get_or_insert_with(|| sandbox::pause_tree(self.agent));
                }
                SupervisorOrder::Resume => {
                    if let Some(tree) = paused.take() {
                        tree.resume();
                    }
                    self.is_paused.store(false, Ordering::SeqCst);
                    if is_job {
                        sandbox::signal_group(self.agent, Signal::CONT);
                    }
                }
                SupervisorOrder::OpenLoopback(address) => {
                    let succeeded = self.ports.open_loopback(address, scope).is_ok();
                    self.launcher
                        .post(&SupervisorReport::LoopbackOpened { succeeded });
                }
                SupervisorOrder::Publish { listener, port } => {
                    self.ports.publish(listener.0.into(), port, scope);
                }
                SupervisorOrder::Verdict {
                    question,
                    is_admitted,
                } => self.mediator.decide(question, is_admitted),
            }
        }
        sandbox::signal_group(self.agent, Signal::KILL);
    }

    /// Reaps orphans until the agent has exited. Gives its status as a shell would.
    fn await_exit(&self, is_job: bool) -> u8 {
        let mut options = WaitOptions::empty();
        options.set(WaitOptions::UNTRACED, is_job);
        loop {
            let Ok(Some((pid, ended))) = wait(options) else {
                continue;
            };
            if pid != self.agent {
                continue;
            }
            if ended.stopped() {
                if !self.is_paused.load(Ordering::SeqCst) {
                    self.launcher.post(&SupervisorReport::Stopped);
                }
                continue;
            }
            if let Some(signal) = ended.terminating_signal() {
                return status_after_signal(signal);
            }
            let status = ended
                .exit_status()
                .and_then(|status| status.try_into().ok());
            return status.unwrap_or(u8::MAX);
        }
    }
}
