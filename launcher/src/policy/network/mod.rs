//! The network's part of the policy.

pub use crate::egress::{Endpoint, Rules, environment as proxy_environment};
