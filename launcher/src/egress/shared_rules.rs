//! The rules of a running proxy, which gain a host when the client names an MCP server.

use std::sync::{Arc, Mutex};

use acpack_format::host::HostPattern;

use crate::policy::network::Rules;

#[derive(Clone)]
pub struct SharedRules(Arc<Mutex<Arc<Rules>>>);

impl SharedRules {
    pub fn new(rules: Rules) -> Self {
        Self(Arc::new(Mutex::new(Arc::new(rules))))
    }

    /// The rules as they are now. A host that is allowed later does not change this copy.
    pub fn current(&self) -> Arc<Rules> {
        self.0.lock().expect("no holder panics").clone()
    }

    pub fn allow_named(&self, host: HostPattern) {
        let mut rules = self.0.lock().expect("no holder panics");
        Arc::make_mut(&mut rules).allow_named(host);
    }
}
