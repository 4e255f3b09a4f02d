//! Which of several hosts a connection is for, when `/etc/hosts` gives them one address.

use std::time::Duration;

use memchr::memmem;
use tokio::{net::TcpStream, time::timeout};

use crate::policy::network::Destination;

/// How long to wait for the client's first bytes. In some protocols the server speaks first.
const OPENING_TIMEOUT: Duration = Duration::from_millis(500);
const OPENING_BYTES: usize = 16 << 10;

/// The host that the TLS handshake or the HTTP request names, or else the first.
///
/// A wrong guess gives the agent nothing: the proxy admits the choice again, and checks the name strictly.
pub async fn choose(agent: &TcpStream, mut candidates: Vec<Destination>) -> Option<Destination> {
    if candidates.len() > 1 {
        let mut opening = vec![0; OPENING_BYTES];
        let _ = timeout(OPENING_TIMEOUT, agent.peek(&mut opening)).await;
        opening.make_ascii_lowercase();
        // The first name in the bytes wins, and of two that start there, the longer.
        candidates.sort_by_key(|candidate| {
            let position = memmem::find(&opening, candidate.host.as_bytes());
            position.map_or((usize::MAX, 0), |at| {
                (at, usize::MAX - candidate.host.len())
            })
        });
    }
    candidates.into_iter().next()
}
