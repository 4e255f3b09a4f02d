//! Making the MCP servers that the client names reachable from inside.

use std::sync::{Arc, Mutex, mpsc::Receiver};

use acpack_format::host::HostPattern;

use super::supervisor_handle::Supervisor;
use crate::{
    egress::Proxy,
    policy::loopback_addresses,
    refusal::{Code, Refusal},
    sandbox::UNOPENABLE,
};

pub struct McpServers {
    pub proxy: Proxy,
    pub supervisor: Arc<Supervisor>,
    /// The supervisor's answer to each order to open a loopback address.
    pub answers: Mutex<Receiver<bool>>,
}

impl McpServers {
    /// A server on loopback is reached at its own address, and any other through the proxy.
    pub fn make_reachable(&self, host: &str, port: u16) -> Result<(), Refusal> {
        let addresses = loopback_addresses(host, port);
        if addresses.is_empty() {
            self.proxy.allow_named(HostPattern {
                host: host.into(),
                wildcard: false,
                port: Some(port),
            });
            return Ok(());
        }
        let answers = self.answers.lock().expect("no holder panics");
        let mut any_opened = false;
        for address in addresses {
            self.supervisor.open_loopback(address);
            any_opened |= answers.recv() == Ok(true);
        }
        if any_opened {
            Ok(())
        } else {
            Err(Code::EndpointRefused.because(format_args!("{host}:{port} {UNOPENABLE}")))
        }
    }
}
