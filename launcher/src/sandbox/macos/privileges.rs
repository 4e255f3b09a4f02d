//! The launcher's own limits on macOS.

use nix::sys::signal::Signal;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    policy::Mode,
    refusal::{Code, OrRefuse, Refusal},
    sys,
};

/// `OPEN_MAX`, the most that every version accepts.
const MOST_DESCRIPTORS: u64 = 10240;

/// An ordinary user has none to drop, which leaves the defaults that do not suit the launcher's own process.
pub fn drop_privileges(_: Mode) -> Result<(), Refusal> {
    // The default of 256 is too few for the proxy. Under a lower hard limit it makes do.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.current.map(|it| it.max(MOST_DESCRIPTORS)),
            ..limit
        },
    );
    sys::macos::keep_signal(Signal::SIGWINCH)
        .or_refuse(Code::Internal, "watch the terminal's size")?;
    // Credentials are in this memory.
    setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    )
    .or_refuse(Code::IsolationUnavailable, "turn off core dumps")
}
