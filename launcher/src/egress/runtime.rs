//! The proxy's thread, which starts with the first connection.

use std::{future, io, sync::Mutex, thread};

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::runtime::{Builder, Handle};

use super::{failure::Failure, room::MAX_PLACES};

/// Each connection costs two descriptors. The rest is for idle connections to hosts, and for the launcher itself.
const WANTED_DESCRIPTORS: u64 = 3 * MAX_PLACES as u64;

#[derive(Default)]
pub struct LazyRuntime(Mutex<Option<Handle>>);

impl LazyRuntime {
    /// If the thread cannot start, as when the process table is full, the next call tries again.
    pub fn handle(&self) -> Result<Handle, Failure> {
        let mut started = self.0.lock().expect("no holder panics");
        if let Some(handle) = &*started {
            return Ok(handle.clone());
        }
        let handle =
            start().map_err(|cause| Failure::upstream("the proxy cannot start", &cause))?;
        *started = Some(handle.clone());
        Ok(handle)
    }
}

fn start() -> io::Result<Handle> {
    raise_descriptor_limit();
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("egress".into())
        .spawn(move || runtime.block_on(future::pending::<()>()))?;
    Ok(handle)
}

/// Under a lower hard limit, the proxy makes do.
fn raise_descriptor_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = WANTED_DESCRIPTORS.min(limit.maximum.unwrap_or(u64::MAX));
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted);
        let _ = setrlimit(Resource::Nofile, limit);
    }
}
