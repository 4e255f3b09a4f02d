//! All that planning reads.

use acpack_format::{Closure, Profile};

use super::{facts::HostFacts, layout::Layout, spec::Permissions};

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub permissions: &'a Permissions,
    pub host: &'a HostFacts,
    pub profile: &'a Profile,
    /// The pack's files, if its agent is to run and [`super::any_loads_code`] holds for `--env`.
    pub agent_files: Option<&'a Closure>,
    pub layout: &'a Layout,
}
