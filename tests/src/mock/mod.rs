//! Stand-ins for the services that an agent calls: a model, and an MCP server.

pub mod chat_completions;
pub mod generate_content;
pub mod mcp;
pub mod messages;
pub mod model;
pub mod responses;
pub mod service;

pub use model::{Api, Model, Step};
pub use service::{Reply, Request, Service};
