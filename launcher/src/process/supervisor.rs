//! The supervisor's process: the agent's parent. It builds the sandbox, then stands between the agent and the launcher.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    os::fd::{AsFd, OwnedFd},
    sync::{
        Mutex,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, Scope},
    time::Duration,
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
};
use crate::{
    events::status_after_signal,
    policy::SandboxPolicy,
    refusal::{Code, OrRefuse, Refusal},
    sandbox::{self, Mediator, Sandbox},
    sys,
};

/// How long to wait after `accept` has failed, most likely for want of descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);

type ToLauncher = Channel<SupervisorReport, SupervisorOrder>;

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
pub fn main(
    entered: Result<(), Refusal>,
    policy: &SandboxPolicy,
    wiring: Wiring,
    launcher: &ToLauncher,
) {
    let started = entered.and_then(|()| {
        let prepared = prepare(policy, wiring, launcher)?;
        start_agent(&prepared, launcher)?;
        Ok(prepared)
    });
    match started {
        Ok(prepared) => supervise(prepared, policy, launcher),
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
    let (proxy, proxy_address) =
        listen_on_loopback().or_refuse(Code::IsolationUnavailable, "listen on loopback")?;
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
    let calls = match to_agent
        .receive()
        .or_refuse(Code::Internal, "hear from the agent's process")?
    {
        AgentReport::Confined { calls } => calls.map(|calls| calls.0),
        AgentReport::Failed(refusal) => return Err(refusal),
    };
    sandbox.confirm(agent)?;

    launcher.post(&SupervisorReport::Ready {
        snapshot: Descriptor(snapshot),
        stdio: launchers_ends,
        proxy_address,
    });
    Ok(Prepared {
        agent,
        to_agent,
        proxy,
        proxy_address,
        calls,
    })
}

fn listen_on_loopback() -> io::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

/// Waits until the launcher has admitted the pack.
fn start_agent(prepared: &Prepared, launcher: &ToLauncher) -> Result<(), Refusal> {
    let Ok(SupervisorOrder::Start(invocation)) = launcher.receive() else {
        return Err(Code::Internal.because("the launcher gave up"));
    };
    prepared.to_agent.post(&invocation);
    // A successful exec closes the channel, and a failed one says why.
    if let Ok(AgentReport::Failed(refusal)) = prepared.to_agent.receive() {
        return Err(refusal);
    }
    launcher.post(&SupervisorReport::Started);
    Ok(())
}

fn supervise(prepared: Prepared, policy: &SandboxPolicy, launcher: &ToLauncher) -> ! {
    let Prepared {
        agent,
        proxy,
        proxy_address,
        calls,
        ..
    } = prepared;
    let notify = |notice| launcher.post(&SupervisorReport::Notice(notice));
    let (taken, await_taken) = mpsc::channel();
    let supervision = Supervision {
        agent,
        launcher,
        mediator: Mediator::new(policy, calls, proxy_address, &notify),
        taken,
        await_taken: Mutex::new(await_taken),
    };
    thread::scope(|scope| {
        scope.spawn(|| supervision.mediator.serve(scope));
        scope.spawn(|| supervision.pass_proxy_connections(&proxy));
        scope.spawn(|| supervision.follow_orders(scope));

        let status = await_exit(agent);
        let leftover_processes = sandbox::end_descendants(&policy.layout);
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

/// What the supervisor's threads share.
struct Supervision<'a> {
    agent: Pid,
    launcher: &'a ToLauncher,
    mediator: Mediator<'a>,
    taken: Sender<()>,
    await_taken: Mutex<Receiver<()>>,
}

impl Supervision<'_> {
    fn follow_orders<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        while let Ok(order) = self.launcher.receive() {
            match order {
                SupervisorOrder::Start(_) => break,
                SupervisorOrder::ConnectionTaken => {
                    let _ = self.taken.send(());
                }
                SupervisorOrder::Signal { number } => {
                    if let Some(signal) = Signal::from_named_raw(number) {
                        sandbox::signal_group(self.agent, signal);
                    }
                }
                SupervisorOrder::OpenLoopback(address) => {
                    let succeeded = self.open_loopback(address, scope).is_ok();
                    self.launcher
                        .post(&SupervisorReport::LoopbackOpened { succeeded });
                }
            }
        }
        sandbox::signal_group(self.agent, Signal::KILL);
    }

    fn open_loopback<'scope>(
        &'scope self,
        destination: SocketAddr,
        scope: &'scope Scope<'scope, '_>,
    ) -> io::Result<()> {
        let Some(stand_in) = self.mediator.open(destination)? else {
            return Ok(());
        };
        thread::Builder::new().spawn_scoped(scope, move || {
            loop {
                let (connection, _) = accept(&stand_in);
                self.hand_over(&SupervisorReport::LoopbackConnection {
                    connection,
                    destination,
                });
            }
        })?;
        Ok(())
    }

    fn pass_proxy_connections(&self, proxy: &TcpListener) {
        loop {
            let (connection, peer) = accept(proxy);
            if self.mediator.is_agents(peer) {
                self.hand_over(&SupervisorReport::ProxyConnection { connection });
            }
        }
    }

    /// Returns once the launcher has the connection. On macOS, a socket that is closed on its way can arrive dead.
    fn hand_over(&self, report: &SupervisorReport) {
        let await_taken = self.await_taken.lock().expect("no holder panics");
        if self.launcher.send(report).is_ok() {
            let _ = await_taken.recv();
        }
    }
}

/// The next connection, and its peer's address.
fn accept(listener: &TcpListener) -> (Descriptor, SocketAddr) {
    loop {
        match listener.accept() {
            Ok((connection, peer)) => return (Descriptor::new(connection), peer),
            Err(_) => thread::sleep(ACCEPT_RETRY),
        }
    }
}

/// Reaps orphans until the agent has exited. Gives its status as a shell would.
fn await_exit(agent: Pid) -> u8 {
    loop {
        let Ok(Some((pid, ended))) = wait(WaitOptions::empty()) else {
            continue;
        };
        if pid != agent {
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
