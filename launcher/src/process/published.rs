//! The host's side of `--publish`.

use std::{io, net::TcpListener};

use crate::{
    policy::{SandboxPolicy, loopback_addresses},
    refusal::{Code, Refusal},
};

/// Takes each published port on the host's loopback, and gives the listeners whose connections must be led inside.
///
/// Without a network namespace there are none, since the agent's own server will listen there.
pub fn listen(policy: &SandboxPolicy) -> Result<Vec<(TcpListener, u16)>, Refusal> {
    let mut listeners = Vec::new();
    for &port in &policy.services.published {
        for address in loopback_addresses("localhost", port) {
            match TcpListener::bind(address) {
                Ok(listener) => listeners.push((listener, port)),
                // The machine has no IPv6.
                Err(cause) if address.is_ipv6() && cause.kind() != io::ErrorKind::AddrInUse => {}
                Err(cause) => {
                    return Err(Code::GrantRefused.because(format_args!(
                        "--publish {port}: cannot listen on {address}: {cause}; use another port"
                    )));
                }
            }
        }
    }
    if !policy.mode.has_namespaces() {
        listeners.clear();
    }
    Ok(listeners)
}
