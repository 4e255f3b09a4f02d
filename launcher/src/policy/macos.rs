//! What a launch cannot have on macOS. `docs/macos.md` lists every option, and a test holds that list to this file.

use acpack_format::Profile;

use super::{
    mode::{Isolation, Mode},
    spec::{LaunchSpec, Permissions, Program},
};
use crate::refusal::{Code, Refusal};

pub fn mode(isolation: Isolation) -> Result<Mode, Refusal> {
    let name = match isolation {
        Isolation::Auto | Isolation::Seatbelt => return Ok(Mode::Seatbelt),
        Isolation::None => return Ok(Mode::None),
        Isolation::Namespaces => "namespaces",
        Isolation::Landlock => "landlock",
    };
    Err(Code::IsolationUnavailable.because(format_args!(
        "--isolation {name} works only on Linux; on macOS pass --isolation auto"
    )))
}

/// Refuses, by its name, the first thing that could not take effect.
pub fn check(spec: &LaunchSpec, profile: &Profile) -> Result<(), Refusal> {
    let Permissions {
        limits,
        protect,
        publish,
        ..
    } = &spec.permissions;
    let is_confined = mode(spec.isolation)? == Mode::Seatbelt;
    if is_confined && profile.listens && spec.program == Program::Agent {
        return Err(Code::IsolationUnavailable.because(
            "this pack's agent needs a TCP server of its own, which macOS's sandbox cannot keep off the network; \
             run it with the Linux launcher in a virtual machine, or use another provider",
        ));
    }
    if is_confined && !publish.is_empty() {
        return Err(Code::GrantRefused.because(
            "--publish works only on Linux, since macOS's sandbox cannot keep a server off the network; leave it out",
        ));
    }
    if !protect.is_empty() {
        return Err(Code::GrantRefused.because(
            "--protect works only on Linux, since macOS's sandbox cannot judge what a moved folder holds; leave it out",
        ));
    }
    if let Some(limit) = limits.first_sampled() {
        return Err(Code::IsolationUnavailable.because(format_args!(
            "{limit} works only on Linux; leave it out, or use --timeout"
        )));
    }
    Ok(())
}
