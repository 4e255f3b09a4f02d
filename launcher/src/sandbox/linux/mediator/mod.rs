//! The supervisor's answers to the calls that seccomp passes to it.
//!
//! Each mediator copies the request out of the agent, decides on that copy, and then acts itself, on the very object
//! that it checked. It lets the kernel carry on with a call only where that is safe whatever the agent has changed
//! since: because the deciding arguments are registers, or because Landlock refuses the bad case anyway.

#![expect(
    non_upper_case_globals,
    reason = "libc spells system calls as the kernel does"
)]

mod attributes;
mod call;
mod holdings;
mod network;
mod opens;
mod sockets;
mod targets;
mod watches;

use std::{
    io,
    net::{SocketAddr, TcpListener},
    os::fd::{AsFd, OwnedFd},
    thread::Scope,
};

use libc::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    notice::{Area, Notice},
    policy::{Mode, SandboxPolicy},
    sys,
};
use call::{Call, Reply};
use sockets::Sockets;

/// Why [`Mediator::open`] fails, and what to do.
pub const UNOPENABLE: &str = "is taken inside the sandbox; use another port";

pub struct Mediator<'a> {
    policy: &'a SandboxPolicy,
    /// Absent under `--isolation none`.
    calls: Option<OwnedFd>,
    sockets: Sockets,
    watchers: watches::Watchers,
    notify: &'a (dyn Fn(Notice) + Sync),
}

impl<'a> Mediator<'a> {
    pub fn new(
        policy: &'a SandboxPolicy,
        calls: Option<OwnedFd>,
        proxy: SocketAddr,
        notify: &'a (dyn Fn(Notice) + Sync),
    ) -> Self {
        Self {
            policy,
            calls,
            sockets: Sockets::new(proxy),
            watchers: Default::default(),
            notify,
        }
    }

    /// Whether a connection to the proxy's port is the agent's. On the host's loopback, any process could make one.
    pub fn is_agents(&self, caller: SocketAddr) -> bool {
        self.calls.is_none() || self.sockets.take_proxy_caller(caller)
    }

    /// Lets the agent reach an address on the host's loopback. In a network namespace that takes a listener at the
    /// same address, whose connections the caller must carry out.
    pub fn open(&self, address: SocketAddr) -> io::Result<Option<TcpListener>> {
        let needs_stand_in =
            matches!(self.policy.mode, Mode::Namespaces { .. }) && !self.sockets.is_open(address);
        let stand_in = needs_stand_in
            .then(|| TcpListener::bind(address))
            .transpose()?;
        self.sockets.open(address);
        Ok(stand_in)
    }

    /// Answers calls for as long as there is a process to make them.
    pub fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let Some(calls) = self.calls.as_ref().map(AsFd::as_fd) else {
            return;
        };
        // Both are only for speed and room, and older kernels or low limits do without.
        let _ = sys::linux::prefer_same_core(calls);
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: most,
                maximum: most,
            },
        );

        while let Some(call) = Call::next(calls) {
            let reply = match call.number() {
                SYS_socket => self.create_socket(&call, scope),
                SYS_socketpair => network::create_pair(&call),
                SYS_bind => self.bind(&call),
                SYS_connect => self.connect(&call, scope),
                SYS_open | SYS_openat | SYS_link | SYS_unlink | SYS_ioctl => self.hand_in(&call),
                SYS_getxattr | SYS_lgetxattr | SYS_listxattr | SYS_llistxattr => {
                    self.read_attributes(&call)
                }
                SYS_inotify_init | SYS_inotify_init1 => self.create_watcher(&call),
                SYS_inotify_add_watch => self.add_watch(&call),
                _ => targets::mediate(self, &call).unwrap_or_else(|| self.change_attribute(&call)),
            };
            call.answer(reply);
        }
    }

    /// Reports a denial, and gives the error for the agent.
    fn deny(
        &self,
        area: Area,
        subject: impl ToString,
        reason: &str,
        errno: c_int,
    ) -> io::Result<Reply> {
        (self.notify)(Notice::denial(area, subject, reason));
        Err(io::Error::from_raw_os_error(errno))
    }
}
