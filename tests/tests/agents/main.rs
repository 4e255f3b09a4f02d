//! The real agents other than Pi, from their real packs, each against a mock of its own model API.
//! Cursor cannot be fetched, so only its profile is real.

// Real agents run only in a network namespace.
#![cfg(target_os = "linux")]

mod checks;
mod choices;
mod claude;
mod cursor;
mod logins;
mod manifest;
mod particular;
mod project;
mod refused;
mod rig;
mod shared;
mod subdomains;
mod table;
mod terminal;
mod windows;
