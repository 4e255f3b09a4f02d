//! Stand-ins for the services that an agent calls: a model, an MCP server, and the web server that
//! both are built on.

pub mod accounts;
pub mod bedrock;
pub mod chat_completions;
pub mod generate_content;
pub mod mcp;
pub mod messages;
pub mod model;
pub mod responses;
pub mod server;
pub mod service;

pub use model::{Api, Model, Step};
pub use server::Request;
pub use service::{Reply, Service};
