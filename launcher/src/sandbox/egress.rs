//! What the supervisor needs of the launcher's proxy, beyond carrying connections.

use std::{net::SocketAddr, os::fd::OwnedFd};

#[cfg_attr(
    target_os = "macos",
    allow(dead_code, reason = "Seatbelt passes no call to the supervisor")
)]
pub trait Egress: Sync {
    /// Asks whether a connection to `address` may go to the proxy. The answer is for the mediator's `decide`.
    fn ask(&self, question: u64, address: SocketAddr);

    /// Puts on the record that the agent connects straight to a granted service, named by its address or path.
    fn record_service(&self, service: String);

    /// Has each DNS query that arrives on `socket` answered.
    fn answer_queries(&self, socket: OwnedFd);
}
