//! The services of the host that the agent may use, and the agent's ports that the host may use.

use std::{
    collections::BTreeSet,
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
};

use acpack_format::preference_domain::PreferenceDomain;
use serde::{Deserialize, Serialize};

use super::{
    facts::{HostFacts, ResolvedPath},
    inputs::Inputs,
    mode::Mode,
};
use crate::refusal::{Code, Refusal};

/// The ports that a host stands for when it is given without one.
const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HostServices {
    /// TCP services on the host's loopback.
    pub ports: BTreeSet<SocketAddr>,
    /// UNIX sockets, each by its absolute path through no link.
    pub sockets: BTreeSet<PathBuf>,
    /// The ports on which the agent's servers answer on the host's loopback.
    pub published: BTreeSet<u16>,
    /// The domains of macOS's preferences that the agent may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preferences: Vec<PreferenceDomain>,
    /// `--offline` was given, beside which `--allow-host` is refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    offline: bool,
}

impl HostServices {
    pub fn plan(inputs: Inputs, mode: Mode) -> Result<Self, Refusal> {
        let Inputs {
            permissions,
            host,
            profile,
            ..
        } = inputs;
        let mut services = Self {
            published: permissions.publish.iter().copied().collect(),
            offline: permissions.offline,
            ..Self::default()
        };
        for pattern in permissions.allow_host.iter().filter(|host| !host.wildcard) {
            let ports = pattern.port.map_or(WEB_PORTS.to_vec(), |port| vec![port]);
            for port in ports {
                services
                    .ports
                    .extend(loopback_addresses(&pattern.host, port));
            }
        }
        for socket in &host.sockets {
            check_socket(host, socket, mode)?;
            services.sockets.insert(socket.path.clone());
        }
        services.check_ports()?;
        if mode == Mode::Seatbelt {
            services.preferences = profile.macos_preferences.clone();
        }
        Ok(services)
    }

    fn check_ports(&self) -> Result<(), Refusal> {
        if self.published.contains(&0) {
            return Err(Code::GrantRefused.because("--publish takes a port from 1 to 65535"));
        }
        let mut ports = self.ports.iter().map(SocketAddr::port);
        match ports.find(|port| self.published.contains(port)) {
            Some(port) => Err(Code::GrantRefused.because(format_args!(
                "--publish {port}: --allow-host gives that port to a service of the host; drop one of the two"
            ))),
            None => Ok(()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ports.is_empty()
            && self.sockets.is_empty()
            && self.published.is_empty()
            && self.preferences.is_empty()
    }

    /// What these grants put outside the guarantees.
    pub fn outside_guarantees(&self) -> Vec<&'static str> {
        let mut caveats = Vec::new();
        if !self.ports.is_empty() || !self.sockets.is_empty() {
            caveats.push("a granted service of the host acts for the agent with its own rights, outside the sandbox");
        }
        if !self.published.is_empty() {
            caveats.push("any program of this machine can connect to a published port");
        }
        if !self.preferences.is_empty() {
            caveats
                .push("the agent can read your preferences in the domains that its profile names");
        }
        caveats
    }

    /// What would let the agent reach `address` on the host's loopback.
    pub fn hint_for_port(&self, address: SocketAddr) -> String {
        let port = address.port();
        if self.published.contains(&port) {
            return "it is published, and the agent's server does not listen on it yet".into();
        }
        let host = if loopback_addresses("localhost", port).contains(&address) {
            format!("localhost:{port}")
        } else {
            address.to_string()
        };
        let instead = if self.offline {
            " in place of --offline"
        } else {
            ""
        };
        format!("if it is a service of yours, --allow-host {host}{instead} would allow it")
    }

    /// What would let the agent reach the socket that is at `path` now.
    pub fn hint_for_socket(&self, path: &Path) -> String {
        if self.sockets.contains(path) {
            return "it has replaced the socket that was granted, so launch again".into();
        }
        let path = path.display();
        format!("if it is a service of yours, --allow-socket {path} would allow it")
    }
}

fn check_socket(host: &HostFacts, socket: &ResolvedPath, mode: Mode) -> Result<(), Refusal> {
    let refuse = |problem: fmt::Arguments| {
        let path = socket.path.display();
        Code::GrantRefused.because(format_args!("--allow-socket {path} {problem}"))
    };
    if socket.path.starts_with(&host.state.path) {
        return Err(refuse(format_args!(
            "is in the state folder, where agents make sockets; name another"
        )));
    }
    // Seatbelt grants a path, to which the agent could move another of the host's sockets.
    if mode == Mode::Seatbelt
        && host
            .writable_paths()
            .any(|folder| socket.path.starts_with(folder))
    {
        return Err(refuse(format_args!(
            "is in a folder that the agent can write, which macOS cannot allow safely; move the socket elsewhere"
        )));
    }
    // A read-only workspace counts too, since an earlier launch may have had it writable.
    let mut agents_folders: Vec<&Path> = host.writable_paths().collect();
    agents_folders.extend([&host.workspace.path, &host.state.path].map(PathBuf::as_path));
    for link in &socket.links {
        if agents_folders
            .iter()
            .any(|folder| link.location.starts_with(folder))
        {
            return Err(refuse(format_args!(
                "is reached by the link {}, which an agent can change; name it directly",
                link.location.display()
            )));
        }
    }
    Ok(())
}

/// The addresses that the agent's programs connect to for `host` without asking the proxy.
pub fn loopback_addresses(host: &str, port: u16) -> Vec<SocketAddr> {
    if host == "localhost" {
        return vec![
            (Ipv4Addr::LOCALHOST, port).into(),
            (Ipv6Addr::LOCALHOST, port).into(),
        ];
    }
    match host.parse::<IpAddr>() {
        Ok(address) if address.is_loopback() => vec![(address, port).into()],
        _ => Vec::new(),
    }
}

/// One line for each grant.
impl fmt::Display for HostServices {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for address in &self.ports {
            writeln!(
                formatter,
                "service {address} of this machine (--allow-host)"
            )?;
        }
        for path in &self.sockets {
            writeln!(formatter, "socket {} (--allow-socket)", path.display())?;
        }
        for port in &self.published {
            writeln!(formatter, "published port {port} (--publish)")?;
        }
        for domain in &self.preferences {
            writeln!(
                formatter,
                "macOS preferences {domain}, read-only (the profile)"
            )?;
        }
        for caveat in self.outside_guarantees() {
            writeln!(formatter, "outside the guarantees: {caveat}")?;
        }
        Ok(())
    }
}
