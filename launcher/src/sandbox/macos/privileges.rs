//! Giving up what a process of the launcher's does not need.

use std::io;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use crate::{
    refusal::{Code, OrRefuse, Refusal},
    sys::signals,
};

/// `OPEN_MAX`, the most that every version accepts.
const MOST_DESCRIPTORS: u64 = 10240;

/// The agent inherits this limit, and may raise it again.
pub fn forbid_core_dumps() -> io::Result<()> {
    let limit = Rlimit {
        current: Some(0),
        ..getrlimit(Resource::Core)
    };
    Ok(setrlimit(Resource::Core, limit)?)
}

/// An ordinary user has none on macOS, and root is refused.
pub fn drop_capabilities() -> Result<(), Refusal> {
    Ok(())
}

/// Changes the defaults that do not suit the launcher's own process.
pub fn tune_launcher() -> Result<(), Refusal> {
    // The default of 256 descriptors is too few for the proxy. Under a lower hard limit it makes do.
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.current.map(|current| current.max(MOST_DESCRIPTORS));
    let _ = setrlimit(Resource::Nofile, limit);
    signals::keep_deliverable(Signal::WINCH).or_refuse(Code::Internal, "watch the terminal's size")
}
