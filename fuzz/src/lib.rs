//! What must hold for any input to each parser. The fuzzer checks it, and so do this crate's tests.

mod dns;
mod egress;
mod format;
mod gate;
mod git;
mod launcher;
mod packer;
#[cfg(test)]
mod seeded;
mod sockets;
mod tools;

use std::{fmt::Display, str::FromStr};

/// Panics if a property fails, and gives `Some` if the parser took the input.
pub type Property = fn(&[u8]) -> Option<()>;

macro_rules! targets {
    ($($module:ident::$name:ident: $rounds:literal,)+) => {
        pub const TARGETS: &[(&str, Property)] = &[$((stringify!($name), $module::$name)),+];
        $(
            #[test]
            fn $name() {
                seeded::drive(stringify!($name), $module::$name, $rounds);
            }
        )+
    };
}

// Each has a folder in `seeds`. The number is how many changes to each seed its test tries.
targets! {
    dns::dns: 2000,
    egress::authorization: 2000,
    egress::certificates: 500,
    egress::mask: 1000,
    egress::mcp_events: 1000,
    egress::requests: 500,
    format::closure: 2000,
    format::hosts: 1000,
    format::paths: 2000,
    gate::gate: 1000,
    gate::scanner: 2000,
    git::git_guard: 500,
    git::git_config: 2000,
    git::git_index: 2000,
    git::git_patterns: 500,
    git::git_pointer: 1000,
    git::git_rebase: 1000,
    launcher::credentials: 500,
    launcher::instructions: 2000,
    launcher::options: 200,
    launcher::session: 500,
    launcher::settings: 500,
    packer::agent_json: 300,
    packer::catalog: 300,
    packer::docker_login: 500,
    packer::executables: 500,
    packer::import: 40,
    packer::interpreter: 2000,
    packer::npmrc: 500,
    packer::unpack: 200,
    packer::upgrade: 500,
    sockets::socket_address: 2000,
    tools::tool_settings: 500,
}

/// Parses `text`, and checks that the value's own spelling reads back as itself.
fn round_trip<T: FromStr + Display>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    let spelled = value.to_string();
    assert_eq!(
        spelled.parse::<T>().ok().map(|again| again.to_string()),
        Some(spelled),
        "from {text:?}"
    );
    Some(value)
}
