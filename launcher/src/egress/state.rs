//! What all the connections of one proxy share.

use std::sync::{Arc, OnceLock};

use tokio::sync::Semaphore;

use super::{
    agent_connection::Counted,
    asking::Admission,
    authority::Authority,
    dial::Dialer,
    failure::Failure,
    issued::IssuedTokens,
    mcp::links::Links,
    pool::Pools,
    room::{Room, SHARED_PLACES},
    shared_rules::SharedRules,
    trust::TrustRoots,
};
use crate::{
    credentials::Bound,
    events::Traffic,
    notice::{Notice, Notify},
    policy::network::{Destination, Rules},
};

pub struct ProxyState {
    pub rules: SharedRules,
    pub admission: Admission,
    pub credentials: Vec<Arc<Bound>>,
    pub traffic: Option<Arc<Traffic>>,
    pub issued: IssuedTokens,
    pub mcp_links: Links,
    pub authority: Authority,
    pub dialer: Arc<Dialer>,
    pools: OnceLock<Pools>,
    /// The connections that have not said yet which host they are for.
    unassigned: Arc<Semaphore>,
    pub connections: Room,
    /// HTTP/2 carries many requests on one connection, so requests have a room of their own.
    pub requests: Room,
    notify: Notify,
}

impl ProxyState {
    pub fn new(
        rules: Rules,
        credentials: Vec<Arc<Bound>>,
        authority: Authority,
        roots: TrustRoots,
        notify: Notify,
        traffic: Option<Arc<Traffic>>,
    ) -> Self {
        let rules = SharedRules::new(rules);
        let dialer = Arc::new(Dialer::new(rules.clone(), roots));
        Self {
            admission: Admission::new(rules.clone(), notify.clone()),
            rules,
            credentials,
            traffic,
            issued: IssuedTokens::default(),
            mcp_links: Links::default(),
            authority,
            dialer,
            pools: OnceLock::new(),
            unassigned: Arc::new(Semaphore::new(SHARED_PLACES)),
            connections: Room::new("connections"),
            requests: Room::new("requests"),
            notify,
        }
    }

    /// The HTTP clients. They are made for the first request, so that a launch does not wait for them.
    pub fn pools(&self) -> &Pools {
        self.pools.get_or_init(|| Pools::new(&self.dialer))
    }

    /// Counts one more connection as open, for `destination` if that is known.
    pub fn count_connection(&self, destination: Option<&Destination>) -> Result<Counted, Failure> {
        if let Some(destination) = destination {
            return self.connections.take(destination).map(Counted::ForHost);
        }
        match self.unassigned.clone().try_acquire_owned() {
            Ok(_permit) => Ok(Counted::Unassigned { _permit }),
            Err(_) => Err(Failure::Busy {
                limit: SHARED_PLACES,
                what: "silent connections",
            }),
        }
    }

    pub fn notify(&self, notice: Notice) {
        (self.notify)(notice);
    }

    /// Tells the launcher's caller of a failure.
    pub fn report(&self, subject: impl ToString, failure: &Failure) {
        (self.notify)(failure.notice(&subject.to_string()));
    }
}
