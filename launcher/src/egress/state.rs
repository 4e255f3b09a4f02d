//! What all the connections of one proxy share.

use std::sync::{Arc, OnceLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    authority::Authority, dial::Dialer, failure::Failure, pool::Pools, shared_rules::SharedRules,
    trust::TrustRoots,
};
use crate::{credentials::Bound, notice::Notify, policy::network::Rules};

/// Each connection costs two descriptors, and a process often may hold only 1024.
const MAX_CONNECTIONS: usize = 384;
/// HTTP/2 carries many requests on one connection, so requests have a limit of their own.
const MAX_REQUESTS: usize = 384;

pub struct ProxyState {
    pub rules: SharedRules,
    pub credentials: Vec<Arc<Bound>>,
    pub authority: Authority,
    pub dialer: Arc<Dialer>,
    pools: OnceLock<Pools>,
    connections: Arc<Semaphore>,
    requests: Arc<Semaphore>,
    notify: Notify,
}

impl ProxyState {
    pub fn new(
        rules: Rules,
        credentials: Vec<Bound>,
        authority: Authority,
        roots: TrustRoots,
        notify: Notify,
    ) -> Self {
        let rules = SharedRules::new(rules);
        let dialer = Arc::new(Dialer::new(rules.clone(), roots));
        Self {
            rules,
            credentials: credentials.into_iter().map(Arc::new).collect(),
            authority,
            dialer,
            pools: OnceLock::new(),
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            requests: Arc::new(Semaphore::new(MAX_REQUESTS)),
            notify,
        }
    }

    /// The HTTP clients. They are made for the first request, so that a launch does not wait for them.
    pub fn pools(&self) -> &Pools {
        self.pools.get_or_init(|| Pools::new(&self.dialer))
    }

    /// Counts one more connection as open, until the permit is dropped.
    pub fn connection_permit(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let permit = self.connections.clone().try_acquire_owned();
        permit.map_err(|_| Failure::Busy {
            limit: MAX_CONNECTIONS,
            what: "connections",
        })
    }

    /// Counts one more request as open, until the permit is dropped.
    pub fn request_permit(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let permit = self.requests.clone().try_acquire_owned();
        permit.map_err(|_| Failure::Busy {
            limit: MAX_REQUESTS,
            what: "requests",
        })
    }

    /// Tells the launcher's caller of a failure.
    pub fn report(&self, subject: impl ToString, failure: &Failure) {
        (self.notify)(failure.notice(&subject.to_string()));
    }
}
