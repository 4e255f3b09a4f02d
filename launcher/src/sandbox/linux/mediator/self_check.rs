//! Trying a supervised call and the way to the proxy, before the agent depends on them.
//!
//! Both are single steps of what the mediators do, since serving a real `connect` starts threads.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    os::fd::{AsFd, BorrowedFd},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{Errno, retry_on_intr},
    net::{self, AddressFamily, SocketFlags, SocketType, sockopt},
    stdio::stdin,
};

use super::{
    call::{Call, Reply},
    socket_address::Address,
    sockets::new_socket,
};
use crate::{
    host,
    policy::Mode,
    refusal::{Code, OrRefuse, Refusal},
    sys::linux::receive_call,
};

/// On loopback, only a firewall that drops packets makes a connection wait.
const PROXY_TIMEOUT: Duration = Duration::from_secs(3);
/// Nothing is connected to this address. It is only what the supervisor expects to read.
const TRIAL_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 1);

/// Runs in the supervisor, which makes each of the agent's connections. The proxy's port drops this one as a stranger's.
pub fn reach_proxy(proxy: SocketAddr) -> Result<(), Refusal> {
    let connect = || {
        let socket = new_socket(
            AddressFamily::INET,
            SocketType::STREAM,
            SocketFlags::empty(),
        )?;
        sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(PROXY_TIMEOUT))?;
        // Closing with a reset leaves nothing behind in the kernel.
        sockopt::set_socket_linger(&socket, Some(Duration::ZERO))?;
        match net::connect(&socket, &proxy) {
            Err(Errno::INPROGRESS) => Err(io::Error::from(Errno::TIMEDOUT)),
            connected => Ok(connected?),
        }
    };
    connect().map_err(|cause| {
        let remedy = match cause.kind() {
            io::ErrorKind::NetworkUnreachable => "bring loopback up, as with: ip link set lo up",
            _ => "see that no firewall blocks loopback",
        };
        Code::IsolationUnavailable.because(format_args!(
            "cannot connect to the proxy's port on loopback: {cause}; {remedy}"
        ))
    })
}

/// Runs in the agent's process, under its filter. Returns once [`answer_trial_call`] has answered.
pub fn make_trial_call() -> Result<(), Refusal> {
    net::connect(stdin(), &TRIAL_ADDRESS)
        .or_refuse(Code::IsolationUnavailable, "make a supervised call")
}

/// Runs in the supervisor. Gives `false` if the agent's process ends, or writes to `reports`, without making the call.
pub fn answer_trial_call(
    mode: Mode,
    listener: BorrowedFd,
    reports: impl AsFd,
) -> Result<bool, Refusal> {
    let step = "receive a supervised call";
    // Stopping the agent's process interrupts its call, which then comes again.
    loop {
        let mut sources = [
            PollFd::new(&listener, PollFlags::IN),
            PollFd::new(&reports, PollFlags::IN),
        ];
        retry_on_intr(|| poll(&mut sources, None)).or_refuse(Code::IsolationUnavailable, step)?;
        if !sources[0].revents().contains(PollFlags::IN) {
            return Ok(false);
        }
        let call = match receive_call(listener) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            received => received
                .and_then(|notification| Call::new(listener, notification))
                .or_refuse(Code::IsolationUnavailable, step)?,
        };
        read_trial_address(mode, &call)?;
        if call.send(Ok(Reply::Done)).is_none() {
            return Ok(true);
        }
        if call.is_waiting() {
            return Err(Code::IsolationUnavailable.because("cannot answer a supervised call"));
        }
    }
}

fn read_trial_address(mode: Mode, call: &Call) -> Result<(), Refusal> {
    let unreadable = |cause: String| {
        Code::IsolationUnavailable.because(format_args!(
            "cannot read a supervised call from the agent's memory: {cause}"
        ))
    };
    match Address::copy_from(call) {
        Ok(Address::Internet(TRIAL_ADDRESS)) => Ok(()),
        Ok(_) => Err(unreadable("other bytes came back".into())),
        Err(cause) => Err(unreadable(format!("{cause}{}", yama_remedy(mode)))),
    }
}

/// Empty unless Yama forbids this mode's supervisor to read the agent.
fn yama_remedy(mode: Mode) -> &'static str {
    match host::ptrace_scope() {
        Some(2) if !mode.has_namespaces() => {
            "; kernel.yama.ptrace_scope is 2, which allows that only in namespaces mode, so use that mode or set it to 1"
        }
        Some(3) => {
            "; kernel.yama.ptrace_scope is 3, which forbids that, so set it to 2 or less and restart the machine"
        }
        _ => "",
    }
}
