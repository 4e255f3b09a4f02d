//! Settings files that are closed to the agent, and that a tool would fail on if it knew of them.

use std::io;

use rustix::io::Errno;

use super::{
    call::{Call, Reply},
    context::Context,
};
use crate::sandbox::linux::calls::ACCESS;

/// `access`, by which Node asks whether a file exists, and git whether it can read one. This guards nothing:
/// Landlock keeps the file closed.
pub fn access(context: &Context, call: &Call) -> io::Result<Reply> {
    let hidden = match call.int(ACCESS.mode.into()) {
        libc::R_OK => &context.policy.hidden_from_git,
        _ => &context.policy.hidden,
    };
    match call.text(ACCESS.path.into()) {
        Ok(path) if hidden.contains(&path) => Err(Errno::NOENT.into()),
        _ => Ok(Reply::Continue),
    }
}
