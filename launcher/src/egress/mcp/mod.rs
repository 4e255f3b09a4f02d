//! The client's MCP servers, which the agent reaches through the proxy's own port so that it never holds their secrets.
//!
//! The agent's URL is one of the `links`, and stands for exactly one real URL of a `server`. `mcp_forward` puts the real
//! headers in. Where an answer names another URL of the same server, in a redirect or an `endpoint_event`, the agent
//! gets a further link.

pub mod endpoint_event;
pub mod links;
mod server;
