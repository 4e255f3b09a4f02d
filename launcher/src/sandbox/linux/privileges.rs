//! Giving up what a process of the launcher's does not need.

use std::io;

use rustix::{
    io::Errno,
    process::{DumpableBehavior, set_dumpable_behavior},
    thread::{
        CapabilitySet, CapabilitySets, capabilities, remove_capability_from_bounding_set,
        set_capabilities, set_no_new_privs,
    },
};

use crate::refusal::{Code, OrRefuse, Refusal};

/// This also keeps other processes of the same user from reading this one. It lasts through `fork`, until `exec`.
pub fn forbid_core_dumps() -> io::Result<()> {
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// Applies to this thread and to all that it starts.
pub fn drop_capabilities() -> Result<(), Refusal> {
    drop_capabilities_except(CapabilitySet::empty())
}

/// No program that is executed afterwards gets those that are `kept`.
pub fn drop_capabilities_except(kept: CapabilitySet) -> Result<(), Refusal> {
    clear_every_set(kept).or_refuse(Code::IsolationUnavailable, "drop privileges")
}

fn clear_every_set(kept: CapabilitySet) -> io::Result<()> {
    // With this set, not even root regains a capability by exec, whatever the bounding set holds.
    set_no_new_privs(true)?;
    if capabilities(None)?
        .effective
        .contains(CapabilitySet::SETPCAP)
    {
        clear_bounding_set()?;
    }
    // Emptying the inheritable set empties the ambient set too.
    let remaining = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    Ok(set_capabilities(None, remaining)?)
}

fn clear_bounding_set() -> io::Result<()> {
    for number in 0..u64::BITS {
        match remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << number)) {
            // The kernel knows no capability from this number on.
            Err(Errno::INVAL) => break,
            removed => removed?,
        }
    }
    Ok(())
}

/// Linux's defaults suit the launcher's own process.
pub fn tune_launcher() -> Result<(), Refusal> {
    Ok(())
}
