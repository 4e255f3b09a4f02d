//! Which of several hosts a connection is for, when `/etc/hosts` gives them one address.

use std::time::Duration;

use acpack_format::host::normal_host;
use hyper::http::uri::Authority;
use rustls::server::Acceptor;
use tokio::{net::TcpStream, time::timeout};

use crate::{egress::tunnel::TLS_HANDSHAKE, policy::network::Destination};

/// How long to wait for the client's first bytes. In some protocols the server speaks first.
const OPENING_TIMEOUT: Duration = Duration::from_millis(500);
const OPENING_BYTES: usize = 16 << 10;

/// The host that the TLS handshake or the HTTP request names, or else the first.
///
/// A wrong guess gives the agent nothing: the proxy admits the choice again, and checks the name strictly.
pub async fn choose(agent: &TcpStream, mut candidates: Vec<Destination>) -> Option<Destination> {
    if candidates.len() > 1 {
        let mut opening = vec![0; OPENING_BYTES];
        if let Ok(Ok(length)) = timeout(OPENING_TIMEOUT, agent.peek(&mut opening)).await
            && let Some(host) = named_host(&opening[..length])
        {
            candidates.sort_by_key(|candidate| candidate.host != host);
        }
    }
    candidates.into_iter().next()
}

fn named_host(opening: &[u8]) -> Option<String> {
    if opening.first() == Some(&TLS_HANDSHAKE) {
        server_name(opening)
    } else {
        host_header(opening)
    }
}

fn server_name(mut opening: &[u8]) -> Option<String> {
    let mut acceptor = Acceptor::default();
    while acceptor.read_tls(&mut opening).ok()? > 0 {
        if let Some(accepted) = acceptor.accept().ok()? {
            return normal_host(accepted.client_hello().server_name()?).ok();
        }
    }
    None
}

fn host_header(opening: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(opening).to_ascii_lowercase();
    let value = text.lines().find_map(|line| line.strip_prefix("host:"))?;
    let authority: Authority = value.trim().parse().ok()?;
    normal_host(authority.host()).ok()
}
