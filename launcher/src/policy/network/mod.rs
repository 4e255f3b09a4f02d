//! The network's part of the policy: what the agent may reach, and where each credential may go.
//!
//! Every decision here is pure. The proxy in `egress` asks for them and acts on them.

mod address;
mod denial;
mod destination;
mod endpoint;
mod environment;
pub(crate) mod headers;
mod rules;

pub(crate) use self::environment::{BUNDLE_FILE, EXTRA_ROOTS_FILE};
pub use self::{
    denial::Denial, destination::Destination, endpoint::Endpoint, environment::proxy_environment,
    rules::Rules,
};
