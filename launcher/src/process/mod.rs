//! The processes between the launcher and the agent, and the launcher's side of their protocol.
//!
//! ```text
//! launcher          holds the credentials; runs admission, the proxy and the gate
//! └ guardian        in a session of its own; outlives the launcher to end the tree and clean up
//!   └ supervisor    inside the namespaces; decides the calls that seccomp passes to it; ends what the agent leaves
//!     └ agent       confined, then held until admission has succeeded
//! ```
//!
//! The guardian is a new execution of this program, with no arguments and no environment, and the others are forked
//! from it. So they know only what `protocol` lets the launcher tell them, which is never a credential.

mod agent;
mod channel;
mod descriptor;
pub mod guardian;
mod guardian_account;
mod guardian_handle;
mod inbox;
mod invocation;
mod mcp_servers;
mod protocol;
mod published;
mod reports;
mod running;
mod set_up;
mod stdio;
mod supervisor;
mod supervisor_handle;
mod supervisor_ports;

pub use guardian_handle::Guardian;
pub use inbox::Inbox;
pub use invocation::Invocation;
pub use running::{Running, Start};
pub use set_up::{Chosen, SetUp};
pub use stdio::Wiring;
