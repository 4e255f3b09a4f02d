//! The real agents other than Pi, from their real packs, each against a mock of its own model API.
//! Cursor cannot be fetched, so only its profile is real.

// Real agents run only in a network namespace.
#![cfg(target_os = "linux")]

mod checks;
mod cursor;
mod particular;
mod rig;
mod table;
