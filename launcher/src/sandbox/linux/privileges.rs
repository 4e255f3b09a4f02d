//! Giving up what a process of the launcher's does not need.

use std::{error::Error, io};

use caps::{CapSet, Capability};
use rustix::{
    process::{DumpableBehavior, set_dumpable_behavior},
    thread::set_no_new_privs,
};

use crate::refusal::{Code, OrRefuse, Refusal};

/// This also keeps other processes of the same user from reading this one. It lasts through `fork`, until `exec`.
pub fn forbid_core_dumps() -> io::Result<()> {
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// Applies to this thread and to all that it starts.
pub fn drop_capabilities() -> Result<(), Refusal> {
    clear_every_set().or_refuse(Code::IsolationUnavailable, "drop privileges")
}

fn clear_every_set() -> Result<(), Box<dyn Error>> {
    // With this set, not even root regains a capability by exec, whatever the bounding set holds.
    set_no_new_privs(true)?;
    if caps::has_cap(None, CapSet::Effective, Capability::CAP_SETPCAP)? {
        caps::clear(None, CapSet::Bounding)?;
    }
    // Emptying these two empties the effective and ambient sets too.
    caps::clear(None, CapSet::Inheritable)?;
    caps::clear(None, CapSet::Permitted)?;
    Ok(())
}

/// Linux's defaults suit the launcher's own process.
pub fn tune_launcher() -> Result<(), Refusal> {
    Ok(())
}
