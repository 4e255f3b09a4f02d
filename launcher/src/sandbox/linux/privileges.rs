//! Giving up capabilities.

use caps::CapSet;
use rustix::{
    process::{DumpableBehavior, set_dumpable_behavior},
    thread::set_no_new_privs,
};

use crate::{
    policy::Mode,
    refusal::{Code, OrRefuse, Refusal},
};

/// Applies to this thread and all that it starts.
pub fn drop_privileges(mode: Mode) -> Result<(), Refusal> {
    let drop_all = || -> Result<(), Box<dyn std::error::Error>> {
        // Credentials are in this memory: no core dump, and no reading through /proc.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        if mode == Mode::None {
            return Ok(());
        }
        // With this set, not even root regains a capability by exec, whatever the bounding set holds.
        set_no_new_privs(true)?;
        if caps::has_cap(None, CapSet::Effective, caps::Capability::CAP_SETPCAP)? {
            caps::clear(None, CapSet::Bounding)?;
        }
        // Emptying these empties the ambient set too.
        caps::clear(None, CapSet::Inheritable)?;
        Ok(caps::clear(None, CapSet::Permitted)?)
    };
    drop_all().or_refuse(Code::IsolationUnavailable, "drop privileges")
}
