//! Every message between the launcher's processes. The agent holds none of their channels.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{
    descriptor::Descriptor,
    invocation::Invocation,
    stdio::{LauncherEnds, Wiring},
};
use crate::{
    notice::Notice,
    policy::{Layout, Limits, Mode, SandboxPolicy},
    refusal::Refusal,
    sandbox::Cgroup,
    usage::Tally,
};

/// From the launcher to the guardian. The end of the channel tells it to clean up.
#[derive(Serialize, Deserialize)]
pub enum GuardianOrder {
    /// Ends any earlier supervisor, and starts one for this mode. The first order is always one of these.
    StartSupervisor(Mode),
    /// Always the second.
    Adopt(Box<Ward>),
    /// Gives the agent's waiting process a cgroup with these limits, if one is delegated.
    Contain {
        limits: Limits,
        /// The guardian's parent is another process once the launcher has died.
        launcher: i32,
    },
    /// Holds the running tree to this policy's limits. It is the last order.
    Watch {
        policy: Box<SandboxPolicy>,
        segment_list: Option<Descriptor>,
    },
}

/// The launch that the guardian looks after. It holds the locks until the whole tree is dead.
#[derive(Serialize, Deserialize)]
pub struct Ward {
    pub layout: Layout,
    pub folder_lock: Descriptor,
    pub session_lock: Option<Descriptor>,
    /// Where to report the exit, if the launcher is killed.
    pub events: Option<Descriptor>,
}

/// From the guardian to the launcher.
#[derive(Serialize, Deserialize)]
pub enum GuardianReport {
    SupervisorStarted { channel: Descriptor },
    Failed(Refusal),
    Contained(Option<Cgroup>),
    Watching,
    Notice(Notice),
    CleanedUp(Tally),
}

/// From the launcher to the supervisor. The end of the channel tells it to kill the agent.
#[derive(Serialize, Deserialize)]
pub enum SupervisorOrder {
    /// Always the first.
    Confine {
        policy: Box<SandboxPolicy>,
        wiring: Wiring,
    },
    /// Always the second.
    Start(Invocation),
    Signal {
        number: i32,
    },
    /// Lets the agent reach this address on the host's loopback.
    OpenLoopback(SocketAddr),
    /// Leads the connections to this listener of the host's to the agent's server.
    Publish {
        listener: Descriptor,
        port: u16,
    },
    /// The answer to [`SupervisorReport::MayConnect`].
    Verdict {
        question: u64,
        is_admitted: bool,
    },
    /// Stops the agent's tree, since the launcher is about to stop.
    Pause,
    Resume,
    /// The last connection that was reported has arrived.
    ConnectionTaken,
}

/// From the supervisor to the launcher.
#[derive(Serialize, Deserialize)]
pub enum SupervisorReport {
    /// The sandbox is set up, and a confined process waits in it.
    Ready {
        /// The snapshot's folder, empty and writable.
        snapshot: Descriptor,
        stdio: LauncherEnds,
        proxy_address: SocketAddr,
        /// The list of the System V segments that the agent can have, if they count against a limit.
        segment_list: Option<Descriptor>,
    },
    Started,
    Failed(Refusal),
    /// The agent has connected to the proxy's port.
    ProxyConnection {
        connection: Descriptor,
    },
    /// The agent has connected to what stands for `destination` on the host's loopback.
    LoopbackConnection {
        connection: Descriptor,
        destination: SocketAddr,
        /// Where to connect if nothing listens at `destination`.
        fallback: Option<SocketAddr>,
    },
    /// The agent waits to connect to another machine, or to a name server.
    MayConnect {
        question: u64,
        address: SocketAddr,
    },
    /// A connection that was meant for `address` has been led to the proxy's port.
    DirectConnection {
        connection: Descriptor,
        address: SocketAddr,
    },
    /// The agent connects straight to the granted service at this address or path.
    ServiceUsed {
        service: String,
    },
    /// The agent's DNS queries arrive on this socket as datagrams.
    NameQueries {
        socket: Descriptor,
    },
    /// The two halves of a connection from the host to a published server.
    PublishedConnection {
        host: Descriptor,
        agent: Descriptor,
    },
    LoopbackOpened {
        succeeded: bool,
    },
    Notice(Notice),
    /// An agent that is a job has stopped itself.
    Stopped,
    /// The agent has exited, and the supervisor has killed what it left behind.
    Ended {
        status: u8,
        leftover_processes: usize,
    },
}

/// From the agent's process to the supervisor. A successful `exec` ends the channel.
#[derive(Serialize, Deserialize)]
pub enum AgentReport {
    Confined {
        /// Where the supervised calls arrive, in the modes that have them.
        calls: Option<Descriptor>,
    },
    Failed(Refusal),
}
