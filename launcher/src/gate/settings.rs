//! What the gate needs from the launch.

use std::path::PathBuf;

use acpack_format::Profile;

use crate::{mcp_access::McpAccess, notice::Notify, refusal::Refusal};

/// Makes a host and port reachable from inside, and returns once they are.
pub type Reach = Box<dyn Fn(&str, u16) -> Result<(), Refusal> + Send + Sync>;

/// Gives the way to an MCP server that leads through the proxy's port, and holds no secret.
pub type Link = Box<dyn Fn(McpAccess) -> Result<McpAccess, Refusal> + Send + Sync>;

pub struct Settings {
    /// The workspace's canonical path.
    pub workspace: PathBuf,
    /// The canonical paths of all that the agent can read.
    pub granted: Vec<PathBuf>,
    pub profile: Profile,
    /// The fresh folder that the profile's sentinel variable names.
    pub sentinel_folder: PathBuf,
    pub notify: Notify,
    /// Called for each HTTP MCP server that the client names, with the host in its normal form.
    pub reach: Reach,
    pub link: Link,
    /// Called once, when the client's input has ended or its output is closed.
    pub on_end: Box<dyn Fn() + Send + Sync>,
}
