//! The descriptors that the caller named. All others that it left open are closed.

use std::{
    fs::File,
    os::fd::{OwnedFd, RawFd},
};

use super::launch_options::LaunchOptions;
use crate::{
    refusal::{Code, OrRefuse, Refusal},
    sys,
};

pub struct Inherited {
    pub events: Option<File>,
    pub credentials: Option<File>,
    pub owner: Option<File>,
}

impl Inherited {
    pub fn adopt(options: &LaunchOptions) -> Result<Self, Refusal> {
        let numbers = [options.events_fd, options.credentials_fd, options.owner_fd];
        let [events, credentials, owner] = sys::adopt_inherited(numbers)
            .or_refuse(Code::Internal, "list descriptors in /dev/fd")?;
        Ok(Self {
            events: require("--events-fd", options.events_fd, events)?,
            credentials: require("--credentials-fd", options.credentials_fd, credentials)?,
            owner: require("--owner-fd", options.owner_fd, owner)?,
        })
    }
}

/// A descriptor that was named must have been adopted.
fn require(
    flag: &str,
    number: Option<RawFd>,
    adopted: Option<OwnedFd>,
) -> Result<Option<File>, Refusal> {
    if let Some(number) = number
        && adopted.is_none()
    {
        let rule = "must be an open descriptor, above 2, that no other option names";
        return Err(Code::DescriptorInvalid.because(format_args!("{flag} {number} {rule}")));
    }
    Ok(adopted.map(File::from))
}
