//! The network's part of the policy: what the agent may reach, and where each credential may go.
//!
//! Every decision here is pure. The proxy in `egress` asks for them and acts on them.

mod address;
pub(crate) mod carriers;
mod credentials;
mod declarations;
mod denial;
mod destination;
mod endpoint;
mod environment;
pub(crate) mod headers;
mod rules;
mod scope;

pub(crate) use self::declarations::COMMON_PREFIXES;
pub(crate) use self::destination::DNS_PORT;
pub(crate) use self::environment::{BUNDLE_FILE, EXTRA_ROOTS_FILE};
pub use self::{
    credentials::CredentialRules, declarations::Declarations, denial::Denial,
    destination::Destination, endpoint::Endpoint, environment::proxy_environment, rules::Rules,
    scope::RequestLine,
};
