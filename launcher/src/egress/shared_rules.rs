//! The rules of a running proxy, which gain a host when the client names an MCP server or the user allows one.

use std::{
    collections::HashSet,
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard},
};

use acpack_format::host::HostPattern;

use crate::policy::network::{Denial, Destination, Rules};

#[derive(Clone)]
pub struct SharedRules(Arc<Mutex<Current>>);

struct Current {
    rules: Arc<Rules>,
    /// The user has allowed these once. Each further connection needs another answer before its address is judged.
    named_for_addresses: HashSet<Destination>,
}

impl SharedRules {
    pub fn new(rules: Rules) -> Self {
        Self(Arc::new(Mutex::new(Current {
            rules: Arc::new(rules),
            named_for_addresses: HashSet::new(),
        })))
    }

    /// The rules as they are now. A host that is allowed later does not change this copy.
    pub fn current(&self) -> Arc<Rules> {
        self.lock().rules.clone()
    }

    pub fn allow_named(&self, host: HostPattern) {
        Arc::make_mut(&mut self.lock().rules).allow_named(host);
    }

    /// Has the addresses of `destination` judged as those of a host that the caller named, without allowing it.
    pub fn name_for_addresses(&self, destination: &Destination) {
        self.lock().named_for_addresses.insert(destination.clone());
    }

    /// Judges an address that an admitted destination resolved to.
    pub fn admit_address(&self, destination: &Destination, address: IpAddr) -> Result<(), Denial> {
        let current = self.lock();
        if current.named_for_addresses.contains(destination) {
            with_named(&current.rules, destination).admit_address(destination, address)
        } else {
            current.rules.admit_address(destination, address)
        }
    }

    fn lock(&self) -> MutexGuard<'_, Current> {
        self.0.lock().expect("no holder panics")
    }
}

/// `rules` as they would be if the caller had named `destination`.
pub fn with_named(rules: &Rules, destination: &Destination) -> Rules {
    let mut rules = rules.clone();
    rules.allow_named(destination.allowed_by());
    rules
}
