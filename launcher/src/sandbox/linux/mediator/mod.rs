//! The supervisor's answers to the calls that seccomp passes to it.
//!
//! Each mediator copies the request out of the agent, decides on that copy, and then acts itself, on the very object
//! that it checked. It lets the kernel carry on with a call only where that is safe whatever the agent has changed
//! since: because the deciding arguments are registers, or because Landlock refuses the bad case anyway.

mod attempt;
mod attributes;
mod call;
mod caller;
mod connections;
mod context;
mod datagrams;
mod descriptors;
mod guard;
mod handovers;
mod hidden;
mod lookup;
mod network;
mod opens;
mod other_processes;
mod reply;
mod restarts;
mod segments;
pub mod self_check;
mod shared_memory;
mod socket_address;
mod socket_files;
mod sockets;
mod watches;
mod workers;

use std::{
    io,
    net::{SocketAddr, TcpListener},
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    thread::{self, Scope},
};

use rustix::{
    fs::inotify::CreateFlags,
    io::Errno,
    process::{Resource, Rlimit, getrlimit, setrlimit},
};

use crate::{
    notice::Notice,
    policy::{Mode, SandboxPolicy},
    sandbox::{egress::Egress, linux::calls},
    sys,
};
use call::{Call, LastLink, Reply};
use context::Context;
use guard::Guard;
use network::Network;
use restarts::Restarts;
use segments::Segments;
use watches::Watchers;
use workers::Workers;

/// Why [`Mediator::open`] fails, and what to do.
pub const UNOPENABLE: &str = "is taken inside the sandbox; use another port";

pub struct Mediator<'a> {
    context: Context<'a>,
    /// Absent under `--isolation none`.
    calls: Option<Arc<OwnedFd>>,
    /// Absent where the kernel keeps signals from a call that has been received.
    restarts: Option<Restarts>,
    network: Network<'a>,
    segments: Segments,
    watchers: Watchers,
    guard: Guard<'a>,
    workers: Workers,
}

impl<'a> Mediator<'a> {
    pub fn new(
        policy: &'a SandboxPolicy,
        calls: Option<OwnedFd>,
        proxy: SocketAddr,
        notify: &'a (dyn Fn(Notice) + Sync),
        egress: &'a dyn Egress,
    ) -> Self {
        let context = Context { policy, notify };
        let calls = calls.map(Arc::new);
        let restarts = match &calls {
            Some(calls) if !sys::linux::can_defer_signals() => Some(Restarts::new(calls.clone())),
            _ => None,
        };
        Self {
            context,
            calls,
            restarts,
            network: Network::new(context, egress, proxy),
            segments: Segments::default(),
            watchers: Watchers::default(),
            guard: Guard::new(context),
            workers: Workers::default(),
        }
    }

    /// What the connection from `caller` to the proxy's port was meant for, if the agent made it. On the host's
    /// loopback, any process could make one.
    pub fn intended_destination(&self, caller: SocketAddr) -> Option<SocketAddr> {
        match self.calls {
            Some(_) => self.network.take_proxy_caller(caller),
            None => Some(self.network.proxy),
        }
    }

    pub fn is_open(&self, address: SocketAddr) -> bool {
        self.network.is_open(address)
    }

    /// The loopback address at which a server of the agent's listens on `port`.
    pub fn own_server(&self, port: u16) -> Option<SocketAddr> {
        self.network.own_server(port)
    }

    /// Goes on with the `connect` about which the launcher was asked.
    pub fn decide(&self, question: u64, is_admitted: bool) {
        self.network.decide(question, is_admitted);
    }

    /// Lets the agent reach an address on the host's loopback. In a network namespace that takes a listener at the
    /// same address, whose connections the caller must carry out.
    pub fn open(&self, address: SocketAddr) -> io::Result<Option<TcpListener>> {
        let needs_stand_in = matches!(self.context.policy.mode, Mode::Namespaces { .. })
            && !self.network.is_open(address);
        let stand_in = needs_stand_in
            .then(|| TcpListener::bind(address))
            .transpose()?;
        self.network.open(address);
        Ok(stand_in)
    }

    /// Answers calls for as long as there is a process to make them.
    pub fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let Some(calls) = self.calls.as_ref().map(AsFd::as_fd) else {
            return;
        };
        // These two settings only add speed and room for sockets, so a kernel that refuses them does no harm.
        let _ = sys::linux::prefer_same_core(calls);
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        );

        if let Some(restarts) = &self.restarts {
            // Without this thread, an answer that nobody comes back for is kept until its thread's next call.
            let _ = thread::Builder::new().spawn_scoped(scope, || restarts.sweep_for_ever());
        }
        self.workers.serve(scope, calls, move |call| {
            let carry_out = |call: &Call<'scope>| {
                self.guard.settle_drafts();
                self.dispatch(call, scope)
            };
            match &self.restarts {
                Some(restarts) => restarts.answer(call, carry_out),
                None => call.answer(carry_out(&call)),
            }
        });
    }

    /// Completes what the agent had left under way. Its whole tree must be dead.
    pub fn finish(&self) {
        if let Some(restarts) = &self.restarts {
            restarts.finish();
        }
        self.guard.finish();
    }

    /// Gives a call to the guard, and to `otherwise` if it is for no guarded folder.
    fn guarded_or(
        &self,
        call: &Call,
        otherwise: impl FnOnce() -> io::Result<Reply>,
    ) -> io::Result<Reply> {
        match self.guard.mediate(call)? {
            Reply::Continue => otherwise(),
            reply => Ok(reply),
        }
    }

    /// Has an arm for each call that the seccomp filter can pass to the supervisor.
    fn dispatch<'scope>(
        &'scope self,
        call: &Call<'scope>,
        scope: &'scope Scope<'scope, '_>,
    ) -> io::Result<Reply> {
        let context = &self.context;
        if let Some(reply) = shared_memory::mediate(context.policy, call) {
            return reply;
        }
        match call.number() {
            libc::SYS_socket => self.network.create_socket(call, scope),
            libc::SYS_setsockopt => Ok(datagrams::choose_families(call)),
            libc::SYS_socketpair => datagrams::create_pair(call),
            libc::SYS_bind => self.network.bind(call, &self.guard),
            libc::SYS_connect => self.network.connect(call),

            libc::SYS_shmget => self.segments.get(call),
            libc::SYS_shmat => self.segments.attach(call),
            libc::SYS_shmctl => self.segments.control(call),

            calls::SYS_open => {
                self.guarded_or(call, || opens::open(context, call, libc::AT_FDCWD, 0))
            }
            libc::SYS_openat => {
                self.guarded_or(call, || opens::open(context, call, call.int(0), 1))
            }
            calls::SYS_creat
            | calls::SYS_link
            | calls::SYS_unlink
            | calls::SYS_mkdir
            | libc::SYS_mkdirat
            | calls::SYS_mknod
            | libc::SYS_mknodat
            | calls::SYS_symlink
            | libc::SYS_symlinkat
            | libc::SYS_linkat
            | libc::SYS_unlinkat
            | calls::SYS_rmdir
            | calls::SYS_rename
            | calls::SYS_renameat
            | libc::SYS_renameat2 => self.guard.mediate(call),
            libc::SYS_flock => {
                self.guard.await_handovers();
                Ok(Reply::Continue)
            }
            libc::SYS_ioctl if u64::from(call.int(1).cast_unsigned()) == libc::TIOCGPTPEER => {
                opens::open_terminal_peer(call)
            }

            number if number == calls::ACCESS.call => hidden::access(context, call),
            libc::SYS_getxattr => attributes::get(context, call, LastLink::Follow),
            libc::SYS_lgetxattr => attributes::get(context, call, LastLink::NoFollow),
            libc::SYS_listxattr => attributes::list(context, call, LastLink::Follow),
            libc::SYS_llistxattr => attributes::list(context, call, LastLink::NoFollow),
            calls::SYS_chmod
            | libc::SYS_fchmod
            | libc::SYS_fchmodat
            | libc::SYS_fchmodat2
            | calls::SYS_chown
            | calls::SYS_lchown
            | libc::SYS_fchown
            | libc::SYS_fchownat
            | calls::SYS_utime
            | calls::SYS_utimes
            | calls::SYS_futimesat
            | libc::SYS_utimensat
            | libc::SYS_setxattr
            | libc::SYS_lsetxattr
            | libc::SYS_fsetxattr
            | libc::SYS_removexattr
            | libc::SYS_lremovexattr
            | libc::SYS_fremovexattr
            | libc::SYS_truncate => attributes::change(context, &self.guard, call),

            calls::SYS_inotify_init => self.watchers.create(context, call, CreateFlags::empty()),
            libc::SYS_inotify_init1 => {
                let flags = CreateFlags::from_bits_retain(call.int(0).cast_unsigned());
                self.watchers.create(context, call, flags)
            }
            libc::SYS_inotify_add_watch => self.watchers.add_watch(context, call),

            libc::SYS_kill => other_processes::kill(context, call),
            libc::SYS_tkill
            | libc::SYS_tgkill
            | libc::SYS_rt_sigqueueinfo
            | libc::SYS_rt_tgsigqueueinfo
            | libc::SYS_prlimit64
            | libc::SYS_sched_setaffinity
            | libc::SYS_sched_setscheduler
            | libc::SYS_sched_setparam
            | libc::SYS_sched_setattr => other_processes::allow_if_own(context, call.int(0)),
            libc::SYS_setpriority | libc::SYS_ioprio_set => {
                other_processes::allow_if_own(context, call.int(1))
            }
            libc::SYS_fcntl if call.int(1) == libc::F_SETOWN => {
                other_processes::allow_if_own(context, call.int(2))
            }

            _ => Err(Errno::NOSYS.into()),
        }
    }
}
