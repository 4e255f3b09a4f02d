//! All that planning reads.

use acpack_format::Profile;

use super::{facts::HostFacts, layout::Layout, spec::Permissions};

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub permissions: &'a Permissions,
    pub host: &'a HostFacts,
    pub profile: &'a Profile,
    pub layout: &'a Layout,
}
