//! The guarantees, and what enforces each in each mode.

use std::fmt;

use serde::Serialize;

use super::{mode::Mode, sandbox::SandboxPolicy};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Guarantee {
    Bytes,
    Reads,
    Writes,
    Secrets,
    Network,
    Host,
    Git,
    Client,
    Lifetime,
}

use Guarantee::*;

impl Guarantee {
    pub const ALL: [Self; 9] = [
        Bytes, Reads, Writes, Secrets, Network, Host, Git, Client, Lifetime,
    ];

    /// As [`Self::mechanism`], but nothing where the caller has given this guarantee up.
    pub fn mechanism_in(self, policy: &SandboxPolicy) -> Option<&'static str> {
        if self == Git && policy.protection.unguarded {
            None
        } else {
            self.mechanism(policy.mode)
        }
    }

    /// Nothing, where the mode does not give this guarantee.
    pub fn mechanism(self, mode: Mode) -> Option<&'static str> {
        Some(match (self, mode) {
            (Client, _) => "the ACP gate",
            // An unconfined agent can read the launcher's secrets and kill the guardian.
            (_, Mode::None) => return None,
            (Secrets, _) => "a clean environment and descriptor table, placeholders, and the proxy",
            (Git, Mode::Seatbelt) => {
                "Seatbelt, which keeps hooks and configuration from being written"
            }
            (Git, _) => "Landlock, and the supervisor's guard on each change to the workspace",

            (Bytes, Mode::Namespaces { .. }) => {
                "admission into a snapshot that is mounted read-only, and Landlock"
            }
            (Reads, Mode::Namespaces { .. }) => "Landlock, in a root that holds little else",
            (Writes, Mode::Namespaces { .. }) => "Landlock and read-only mounts",
            (Network, Mode::Namespaces { .. }) => {
                "a network namespace, supervised sockets, and the proxy"
            }
            (Host, Mode::Namespaces { .. }) => {
                "PID and IPC namespaces, seccomp, supervised sockets, no capabilities"
            }
            (Lifetime, Mode::Namespaces { .. }) => "the PID namespace and the guardian",

            (Bytes, Mode::Landlock { .. }) => "admission into a snapshot, and Landlock",
            (Reads, Mode::Landlock { .. }) => "Landlock",
            (Writes, Mode::Landlock { .. }) => {
                "Landlock, and supervised changes of modes, owners, times and attributes"
            }
            (Network, Mode::Landlock { .. }) => {
                "seccomp, supervised sockets tied to loopback, and the proxy"
            }
            (Host, Mode::Landlock { .. }) => {
                "Landlock, seccomp, supervised sockets and process calls, no capabilities"
            }
            (Lifetime, Mode::Landlock { .. }) => {
                "the supervisor and the guardian, which both adopt orphans"
            }

            (Bytes, Mode::Seatbelt) => "admission into a snapshot, and Seatbelt",
            (Reads | Writes, Mode::Seatbelt) => "Seatbelt",
            (Network, Mode::Seatbelt) => {
                "Seatbelt, which allows only the proxy's port and granted ones, and the proxy"
            }
            (Host, Mode::Seatbelt) => {
                "Seatbelt, which allows system services only to name users and to read granted preferences"
            }
            (Lifetime, Mode::Seatbelt) => {
                "the supervisor and the guardian, which ask Seatbelt what runs inside"
            }
        })
    }
}

impl fmt::Display for Guarantee {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Mode {
    /// What no guarantee covers in this mode.
    pub fn outside_guarantees(self) -> Vec<&'static str> {
        let mut caveats = vec![
            "short-lived tokens that a vendor issues in reply to a brokered request are visible to the agent",
            "the files of the work tree are the agent's work, also those that your hooks, builds and editor run",
        ];
        if matches!(self, Self::Landlock { .. }) {
            caveats.push(
                "what /proc shows to every user, such as command lines, is visible to the agent",
            );
        }
        if matches!(self, Self::Landlock { .. } | Self::Seatbelt) {
            caveats.push("whether a path outside exists, and its size, mode and times, are visible to the agent");
        }
        if self == Self::Seatbelt {
            caveats.extend([
                "the names of processes are visible to the agent",
                "Seatbelt judges git's files by name, so not in a folder that is moved whole, nor in a bare repository",
                "Seatbelt allows the proxy's port number, and each granted one, on every address of this machine",
                "Seatbelt judges a UNIX socket by its path, so the agent can use one that it moves out of a writable folder",
                "the macOS launcher is compiled but has not been run on a Mac; only its self-check vouches for it",
            ]);
        }
        caveats
    }
}
