//! Which targets a manifest is for.
//!
//! A manifest without `targets` may be older than a target. Its lock must stay current and its builds must go on
//! working, so such a manifest gains a target only when someone names it.

use std::collections::BTreeSet;

use acpack_format::{Pins, Target};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Supported {
    Only(Vec<Target>),
    /// The manifest treats every target alike.
    #[default]
    Any,
}

impl Supported {
    /// For a manifest without `targets`, whose sources, patches and tables name these. It has not provided for a later
    /// target that it does not name: a pack for that would lack the source or the patch that each of the others gets.
    pub(super) fn implied_by(mut named: BTreeSet<Target>) -> Self {
        if named.is_empty() {
            return Self::Any;
        }
        named.extend(Target::ORIGINAL);
        Self::Only(Vec::from_iter(named))
    }

    pub fn contains(&self, target: Target) -> bool {
        match self {
            Self::Only(targets) => targets.contains(&target),
            Self::Any => true,
        }
    }

    /// The targets that `all` stands for, given the provider's present pins.
    pub fn all(&self, pins: &Pins) -> Vec<Target> {
        match self {
            Self::Only(targets) => targets.clone(),
            Self::Any if pins.targets.is_empty() => Target::usual(),
            Self::Any => {
                let mut targets = BTreeSet::from(Target::ORIGINAL);
                targets.extend(pins.targets.keys());
                Vec::from_iter(targets)
            }
        }
    }
}
