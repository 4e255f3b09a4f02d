//! The record of the agent's traffic: an event for each request or tunnel, and totals for each host.

use std::{
    collections::BTreeMap,
    fs::File,
    mem,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant, UNIX_EPOCH},
};

use acpack_format::profile::Variable;
use serde::Serialize;
use serde_json::json;

use super::{line, queue::Queue};

/// A wildcard lets the agent ask for any number of hosts. Those past this limit share one total.
const MAX_HOSTS: usize = 256;
/// No host has this name, since a host's name comes with a port.
const OTHER_HOSTS: &str = "other";
const MAX_METHOD_CHARS: usize = 32;
const MAX_PATH_CHARS: usize = 1024;

/// The record of one launch. It exists only if there is a runner to read it.
pub struct Traffic {
    runner: Arc<Queue<File>>,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// The requests that have not ended, by their numbers.
    open: BTreeMap<u64, Entry>,
    last_number: u64,
    totals: BTreeMap<String, Total>,
    /// Nothing follows the exit.
    is_finished: bool,
}

#[derive(Serialize)]
#[serde(tag = "event", rename = "request")]
struct Entry {
    host: String,
    method: String,
    path: Option<String>,
    status: Option<u16>,
    credential: Option<Variable>,
    bytes_sent: u64,
    bytes_received: u64,
    /// When it began, since 1970.
    time_ms: u64,
    #[serde(skip)]
    began: Instant,
}

#[derive(Default, Serialize)]
pub struct Total {
    requests: u64,
    bytes_sent: u64,
    bytes_received: u64,
}

impl Traffic {
    pub(super) fn new(runner: Arc<Queue<File>>) -> Self {
        Self {
            runner,
            ledger: Mutex::default(),
        }
    }

    /// Begins the entry for a request, or without `path` for a tunnel. `path` must hold no secret.
    pub fn begin(self: &Arc<Self>, host: String, method: &str, path: Option<&str>) -> Meter {
        let entry = Entry {
            host,
            method: method.chars().take(MAX_METHOD_CHARS).collect(),
            path: path.map(|path| path.chars().take(MAX_PATH_CHARS).collect()),
            status: None,
            credential: None,
            bytes_sent: 0,
            bytes_received: 0,
            time_ms: milliseconds(UNIX_EPOCH.elapsed().unwrap_or_default()),
            began: Instant::now(),
        };
        let mut ledger = self.lock();
        if ledger.is_finished {
            return Meter::default();
        }
        ledger.last_number += 1;
        let number = ledger.last_number;
        ledger.open.insert(number, entry);
        let traffic = self.clone();
        Meter(Some(Arc::new(OpenEntry { traffic, number })))
    }

    /// Reports what is still open, since the proxy may not yet have seen the agent's end. Gives the totals.
    pub(super) fn finish(&self) -> BTreeMap<String, Total> {
        let mut ledger = self.lock();
        ledger.is_finished = true;
        for entry in mem::take(&mut ledger.open).into_values() {
            self.report(&mut ledger, entry);
        }
        mem::take(&mut ledger.totals)
    }

    fn report(&self, ledger: &mut Ledger, entry: Entry) {
        let mut event = json!(entry);
        event["duration_ms"] = milliseconds(entry.began.elapsed()).into();
        self.runner.send_minor(line::for_runner(event));

        let has_room = ledger.totals.len() < MAX_HOSTS || ledger.totals.contains_key(&entry.host);
        let host = if has_room {
            entry.host
        } else {
            OTHER_HOSTS.to_owned()
        };
        let total = ledger.totals.entry(host).or_default();
        total.requests += 1;
        total.bytes_sent += entry.bytes_sent;
        total.bytes_received += entry.bytes_received;
    }

    fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
    }
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Fills in one entry, which is reported when the last clone is dropped. The default one does nothing.
#[derive(Clone, Default)]
pub struct Meter(Option<Arc<OpenEntry>>);

struct OpenEntry {
    traffic: Arc<Traffic>,
    number: u64,
}

impl Meter {
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn set_status(&self, status: u16) {
        self.update(|entry| entry.status = Some(status));
    }

    pub fn set_credential(&self, name: &Variable) {
        self.update(|entry| entry.credential = Some(name.clone()));
    }

    pub fn count_sent(&self, bytes: usize) {
        self.update(|entry| entry.bytes_sent += bytes as u64);
    }

    pub fn count_received(&self, bytes: usize) {
        self.update(|entry| entry.bytes_received += bytes as u64);
    }

    /// Takes the entry off the record.
    pub fn discard(&self) {
        if let Some(open) = &self.0 {
            open.traffic.lock().open.remove(&open.number);
        }
    }

    fn update(&self, change: impl FnOnce(&mut Entry)) {
        if let Some(open) = &self.0
            && let Some(entry) = open.traffic.lock().open.get_mut(&open.number)
        {
            change(entry);
        }
    }
}

impl Drop for OpenEntry {
    fn drop(&mut self) {
        let mut ledger = self.traffic.lock();
        if let Some(entry) = ledger.open.remove(&self.number) {
            self.traffic.report(&mut ledger, entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_past_the_limit_share_a_total_and_open_requests_count() {
        let runner = Queue::new(tempfile::tempfile().unwrap());
        let traffic = Arc::new(Traffic::new(Arc::new(runner)));
        let begin = |number| traffic.begin(format!("h{number}.test:443"), "GET", Some("/"));
        for number in 0..MAX_HOSTS + 10 {
            begin(number).count_sent(1);
        }
        let open = begin(0);
        open.count_sent(5);
        let totals = traffic.finish();
        assert_eq!(totals.len(), MAX_HOSTS + 1);
        assert_eq!(totals[OTHER_HOSTS].requests, 10);
        assert_eq!(totals["h0.test:443"].bytes_sent, 6);
    }

    #[test]
    fn a_path_is_cut_at_1024_characters() {
        let runner = Queue::new(tempfile::tempfile().unwrap());
        let traffic = Arc::new(Traffic::new(Arc::new(runner)));
        let _open = traffic.begin("a.test:443".into(), "GET", Some(&"é".repeat(2000)));
        assert_eq!(traffic.lock().open[&1].path, Some("é".repeat(1024)));
    }
}
