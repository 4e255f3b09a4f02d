//! Looking names up. A name whose server stalls holds one thread, however many connections wait for it.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs},
    sync::Arc,
    thread,
};

use acpack_format::host::is_loopback;
use tokio::sync::{Semaphore, oneshot};

use super::{failure::Failure, shared_work::SharedWork};
use crate::policy::network::Destination;

const MAX_THREADS: usize = 64;

pub struct Resolver {
    lookups: SharedWork<Destination, Result<Vec<SocketAddr>, Failure>>,
    threads: Arc<Semaphore>,
}

impl Resolver {
    pub fn new() -> Self {
        Self {
            lookups: SharedWork::new(),
            threads: Arc::new(Semaphore::new(MAX_THREADS)),
        }
    }

    pub async fn resolve(&self, destination: &Destination) -> Result<Vec<SocketAddr>, Failure> {
        if let Ok(address) = destination.host.parse::<IpAddr>() {
            return Ok(vec![(address, destination.port).into()]);
        }
        let permit = self.threads.clone().acquire_owned();
        let wanted = destination.clone();
        let lookup = async move {
            let _permit = permit.await;
            match look_up(wanted.clone()).await {
                Ok(addresses) => Ok(addresses),
                // Names under `localhost` are loopback by definition, though not every resolver knows.
                Err(_) if means_this_machine(&wanted.host) => {
                    Ok(vec![(Ipv4Addr::LOCALHOST, wanted.port).into()])
                }
                Err(cause) => Err(Failure::upstream("cannot resolve the name", &cause)),
            }
        };
        self.lookups.outcome(destination, lookup).await
    }
}

/// Tokio's own lookup panics if it cannot start a thread, which would end the launch.
async fn look_up(destination: Destination) -> io::Result<Vec<SocketAddr>> {
    let (sender, addresses) = oneshot::channel();
    thread::Builder::new().spawn(move || {
        let found = (destination.host, destination.port).to_socket_addrs();
        let _ = sender.send(found.map(Vec::from_iter));
    })?;
    addresses.await.map_err(io::Error::other)?
}

/// Whether `host` is loopback, or a name beneath `localhost`, which another machine would take to mean itself.
pub fn means_this_machine(host: &str) -> bool {
    is_loopback(host) || host.ends_with(".localhost")
}
