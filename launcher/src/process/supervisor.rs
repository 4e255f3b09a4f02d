//! The supervisor: the agent's parent. It builds the sandbox, then stands between the agent and the launcher.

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

use super::{Channel, Invocation, Order, Report, agent};
use crate::{
    policy::Policy,
    process::stdio::Wiring,
    refusal::{Code, OrRefuse, Refusal},
    sandbox::{self, Mediator, Sandbox},
    sys,
};

/// A sandbox with a confined process waiting in it.
struct Prepared {
    agent: Pid,
    to_agent: Channel,
    proxy: TcpListener,
    proxy_address: SocketAddr,
    /// What [`Sandbox::enter`] gave the agent's process.
    calls: Option<OwnedFd>,
}

/// `placed` is how putting this process into the mode's namespaces went.
pub fn main(
    placed: Result<(), Refusal>,
    policy: &Policy,
    wiring: Wiring,
    guardian: &Channel,
    launcher: &Channel,
) {
    let prepared = match placed.and_then(|()| prepare(policy, wiring)) {
        Ok((prepared, handed_over)) => {
            guardian.tell(
                Ok(prepared.proxy_address),
                &handed_over.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
            );
            prepared
        }
        Err(refusal) => return guardian.tell::<()>(Err(refusal), &[]),
    };
    let Prepared {
        agent,
        to_agent,
        proxy,
        proxy_address,
        calls,
    } = prepared;
    let notify = |notice| drop(launcher.send(&Report::Notice(notice), &[]));
    let mediator = Mediator::new(policy, calls, proxy_address, &notify);

    let Ok((invocation, _)) = launcher.receive::<Invocation>() else {
        return;
    };
    let _ = to_agent.send(&invocation, &[]);
    // A successful exec closes the channel, and a failed one says why.
    if let Ok((refusal, _)) = to_agent.receive() {
        return launcher.tell::<()>(Err(refusal), &[]);
    }
    launcher.tell(Ok(()), &[]);

    let (taken, await_taken) = mpsc::channel();
    let line = Line {
        launcher,
        await_taken: Mutex::new(await_taken),
    };
    thread::scope(|scope| {
        scope.spawn(|| mediator.serve(scope));
        scope.spawn(|| {
            line.pass_callers(&proxy, &Report::ProxyCaller, |caller| {
                mediator.is_agents(caller)
            })
        });
        scope.spawn(|| obey(&line, &taken, agent, &mediator, scope));
        let status = await_exit(agent);
        let leftover = sandbox::end_descendants(&policy.layout);
        // Where orphans are neither adopted nor confined, their group is all that is left to know them by.
        sandbox::signal_group(agent, Signal::KILL);
        let _ = launcher.send(&Report::Ended { status, leftover }, &[]);
        sys::exit(0)
    })
}

/// Gives also the launcher's descriptors: the snapshot's folder, then its ends of the agent's stdio.
fn prepare(policy: &Policy, wiring: Wiring) -> Result<(Prepared, Vec<OwnedFd>), Refusal> {
    // The guardian's stdin is /dev/null. A process that acts for the agent should hold nothing of the caller's.
    dup2_stderr(stdin()).or_refuse(Code::Internal, "let go of stderr")?;
    let snapshot = sandbox::enclose(policy)?;
    let listen = || {
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|proxy| Ok((proxy.local_addr()?, proxy)))
    };
    let (proxy_address, proxy) =
        listen().or_refuse(Code::IsolationUnavailable, "listen on loopback")?;
    let (stdio, launchers_ends) = wiring
        .connect()
        .or_refuse(Code::Internal, "make the agent's stdio")?;
    let sandbox = Sandbox::new(policy, &stdio, proxy_address)?;

    let (to_agent, to_supervisor) =
        Channel::pair().or_refuse(Code::Internal, "start the agent's process")?;
    let keep: Vec<_> = stdio
        .iter()
        .map(AsFd::as_fd)
        .chain([to_supervisor.as_fd()])
        .chain(sandbox.descriptor())
        .collect();
    let agent = sys::fork(&keep, || {
        agent::main(policy, &sandbox, wiring, &stdio, &to_supervisor)
    });
    let agent = agent.or_refuse(Code::Internal, "start the agent's process")?;
    drop(to_supervisor);
    let ((), mut calls) = to_agent.outcome("the agent's process")?;
    sandbox.confirm(agent)?;
    let prepared = Prepared {
        agent,
        to_agent,
        proxy,
        proxy_address,
        calls: calls.pop(),
    };
    Ok((
        prepared,
        [snapshot].into_iter().chain(launchers_ends).collect(),
    ))
}

struct Line<'a> {
    launcher: &'a Channel,
    await_taken: Mutex<Receiver<()>>,
}

impl Line<'_> {
    /// Hands the launcher each connection that `admits`.
    fn pass_callers(
        &self,
        listener: &TcpListener,
        report: &Report,
        admits: impl Fn(SocketAddr) -> bool,
    ) {
        loop {
            match listener.accept() {
                Ok((caller, address)) if admits(address) => {
                    // On macOS, a socket that is closed while it is on its way can arrive dead.
                    let await_taken = self.await_taken.lock().expect("no holder panics");
                    if self.launcher.send(report, &[caller.as_fd()]).is_ok() {
                        let _ = await_taken.recv();
                    }
                }
                Ok(_stranger) => {}
                // Out of descriptors, most likely.
                Err(_) => thread::sleep(Duration::from_millis(10)),
            }
        }
    }
}

fn obey<'scope>(
    line: &'scope Line,
    taken: &Sender<()>,
    agent: Pid,
    mediator: &Mediator,
    scope: &'scope Scope<'scope, '_>,
) {
    let signal = |signal| sandbox::signal_group(agent, signal);
    while let Ok((order, _)) = line.launcher.receive() {
        match order {
            Order::Taken => _ = taken.send(()),
            Order::Signal(number) => Signal::from_named_raw(number).into_iter().for_each(signal),
            Order::Open(address) => {
                let opened: io::Result<()> = mediator.open(address).map(|stand_in| {
                    if let Some(listener) = stand_in {
                        scope.spawn(move || {
                            line.pass_callers(&listener, &Report::LoopbackCaller(address), |_| true)
                        });
                    }
                });
                let _ = line.launcher.send(&Report::Opened(opened.is_ok()), &[]);
            }
        }
    }
    signal(Signal::KILL);
}

/// Reaps orphans until the agent has exited. Gives its status as a shell would.
fn await_exit(agent: Pid) -> u8 {
    loop {
        if let Ok(Some((pid, ended))) = wait(WaitOptions::empty())
            && pid == agent
        {
            let status = ended
                .exit_status()
                .or(ended.terminating_signal().map(|signal| 128 + signal));
            return status
                .and_then(|status| status.try_into().ok())
                .unwrap_or(u8::MAX);
        }
    }
}
