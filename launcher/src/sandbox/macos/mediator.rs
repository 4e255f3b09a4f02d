//! The supervisor's one decision on macOS: who may use the proxy.

use std::{
    io,
    net::{SocketAddr, TcpListener},
    os::fd::OwnedFd,
    thread::Scope,
};

use super::processes::Mark;
use crate::{
    notice::Notice,
    policy::{Mode, SandboxPolicy},
    sandbox::egress::Egress,
    sys::macos,
};

/// Why [`Mediator::open`] fails, and what to do.
pub const UNOPENABLE: &str =
    "cannot be opened in a running sandbox on macOS; name it with --allow-host";

pub struct Mediator<'a> {
    policy: &'a SandboxPolicy,
    /// Absent under `--isolation none`.
    mark: Option<Mark>,
    proxy: SocketAddr,
}

impl<'a> Mediator<'a> {
    pub fn new(
        policy: &'a SandboxPolicy,
        _calls: Option<OwnedFd>,
        proxy: SocketAddr,
        _notify: &dyn Fn(Notice),
        _egress: &dyn Egress,
    ) -> Self {
        Self {
            policy,
            mark: (policy.mode != Mode::None).then(|| Mark::of(&policy.layout)),
            proxy,
        }
    }

    /// What the connection from `caller` to the proxy's port was meant for, if the agent made it.
    pub fn intended_destination(&self, caller: SocketAddr) -> Option<SocketAddr> {
        self.is_agents(caller).then_some(self.proxy)
    }

    /// Any process of any user can connect to the proxy's port, and would have the credentials put in for it.
    /// A connection is the agent's if a process in the sandbox holds its other end.
    fn is_agents(&self, caller: SocketAddr) -> bool {
        let Some(mark) = &self.mark else { return true };
        let inside = macos::all_processes()
            .into_iter()
            .filter(|&pid| mark.is_on(pid));
        inside
            .flat_map(macos::connections)
            .any(|ends| ends.map(SocketAddr::V4) == [caller, self.proxy])
    }

    /// A profile cannot be widened once it applies. The gate leads the agent to any other MCP server through the proxy.
    pub fn open(&self, address: SocketAddr) -> io::Result<Option<TcpListener>> {
        if self.is_open(address) {
            Ok(None)
        } else {
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    pub fn finish(&self) {}

    pub fn is_open(&self, address: SocketAddr) -> bool {
        self.policy.mode == Mode::None || self.policy.services.ports.contains(&address)
    }

    /// Without a network namespace, no connection has to be led inside.
    pub fn own_server(&self, _port: u16) -> Option<SocketAddr> {
        None
    }

    /// No call waits for the launcher here.
    pub fn decide(&self, _question: u64, _is_admitted: bool) {}

    /// Seatbelt decides every call in the kernel.
    pub fn serve(&self, _: &Scope) {}
}
