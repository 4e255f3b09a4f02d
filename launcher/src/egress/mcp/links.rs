//! The URLs at the proxy's port that stand for URLs of MCP servers.

use std::{
    collections::VecDeque,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
};

use url::Url;

use super::server::Server;
use crate::{mcp_access::McpAccess, random, refusal::Refusal};

const PATH_PREFIX: &str = "/mcp/";
const ID_BYTES: usize = 16;
/// The agent can have a server name new URLs without end, so only the latest are kept.
const MAX_FOLLOWED: usize = 4096;

pub struct Link {
    pub server: Arc<Server>,
    /// The real URL.
    pub target: Url,
    /// The address of the proxy, as the agent sees it.
    proxy: SocketAddr,
    /// The last segment of the link's path.
    id: String,
}

#[derive(Clone, Default)]
pub struct Links(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    /// The links to the URLs that the client named.
    named: Vec<Arc<Link>>,
    /// The links to the URLs that a server named, with the oldest first.
    followed: VecDeque<Arc<Link>>,
}

impl Link {
    fn url(&self) -> String {
        format!("http://{}{PATH_PREFIX}{}", self.proxy, self.id)
    }

    fn access(&self) -> McpAccess {
        McpAccess {
            url: self.url(),
            headers: self.server.placeholders(),
        }
    }
}

impl Links {
    /// Gives what the agent gets in place of `access`. That is the same each time, so agents see no change of server.
    pub fn name(&self, access: McpAccess, proxy: SocketAddr) -> Result<McpAccess, Refusal> {
        let mut table = self.table();
        let mut named = table.named.iter();
        if let Some(link) = named.find(|link| link.server.named_as == access) {
            return Ok(link.access());
        }
        let id = random::hex::<ID_BYTES>()?;
        let server = Server::new(access, format!("acpack{id}"))?;
        let link = Arc::new(Link {
            target: server.url.clone(),
            server: Arc::new(server),
            proxy,
            id,
        });
        table.named.push(link.clone());
        Ok(link.access())
    }

    /// The link that a request's path names, if it names one.
    pub fn find(&self, path: &str) -> Option<Arc<Link>> {
        let id = path.strip_prefix(PATH_PREFIX)?;
        self.table().all().find(|link| link.id == id).cloned()
    }

    /// The agent's URL for a `reference` in the answer from a link. There is none if it leads away from that server.
    pub fn follow(&self, from: &Link, reference: &str) -> Option<String> {
        let target = from.target.join(reference).ok()?;
        if target.origin() != from.target.origin() {
            return None;
        }
        let mut table = self.table();
        let is_same =
            |link: &&Arc<Link>| Arc::ptr_eq(&link.server, &from.server) && link.target == target;
        if let Some(link) = table.all().find(is_same) {
            return Some(link.url());
        }
        let link = Arc::new(Link {
            server: from.server.clone(),
            target,
            proxy: from.proxy,
            id: random::hex::<ID_BYTES>().ok()?,
        });
        if table.followed.len() == MAX_FOLLOWED {
            table.followed.pop_front();
        }
        table.followed.push_back(link.clone());
        Some(link.url())
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().expect("no holder panics")
    }
}

impl Table {
    fn all(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.named.iter().chain(self.followed.iter().rev())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_4096_links_that_a_server_named_are_kept_beside_the_clients() {
        let links = Links::default();
        let find = |url: &str| links.find(Url::parse(url).unwrap().path());
        let access = McpAccess {
            url: "https://a.test/mcp".into(),
            headers: Vec::new(),
        };
        let named = links.name(access, ([127, 0, 0, 1], 1).into()).unwrap().url;
        let link = find(&named).unwrap();
        let mut followed = Vec::new();
        for number in 0..=4096 {
            followed.push(links.follow(&link, &number.to_string()).unwrap());
        }
        assert!(find(&followed[0]).is_none());
        assert_eq!(find(&followed[1]).unwrap().target.path(), "/1");
        assert!(find(&named).is_some());
    }
}
