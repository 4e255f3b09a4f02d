//! The ACP gate of `launcher run`, with the test playing both the client and a hostile agent.

mod codes;
mod endings;
mod framing;
mod handshake;
mod mcp_servers;
mod methods;
mod schema;
mod sessions;
mod subagents;
