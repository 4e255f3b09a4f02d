//! Room for connections or requests, shared out so that a host that stalls does not use up another's.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use super::failure::Failure;
use crate::policy::network::Destination;

/// The places that go to whichever host asks first.
pub const SHARED_PLACES: usize = 384;
/// The places that a host has even when the shared ones are taken.
const OWN_PLACES: usize = 32;
/// A wildcard allows any number of hosts, so their own places need a limit too.
pub const MAX_PLACES: usize = 2048;

#[derive(Clone)]
pub struct Room {
    /// What the places are for, in the plural.
    what: &'static str,
    taken: Arc<Mutex<Taken>>,
}

#[derive(Default)]
struct Taken {
    total: usize,
    by_host: HashMap<Destination, usize>,
}

/// One place in a room. It is free again once this is dropped.
pub struct Place {
    room: Room,
    destination: Destination,
}

impl Room {
    pub fn new(what: &'static str) -> Self {
        Self {
            what,
            taken: Arc::default(),
        }
    }

    pub fn take(&self, destination: &Destination) -> Result<Place, Failure> {
        let mut taken = self.taken();
        if let Some(limit) = taken.limit_reached_by(destination) {
            return Err(Failure::Busy {
                limit,
                what: self.what,
            });
        }
        taken.total += 1;
        *taken.by_host.entry(destination.clone()).or_default() += 1;
        Ok(Place {
            room: self.clone(),
            destination: destination.clone(),
        })
    }

    fn taken(&self) -> MutexGuard<'_, Taken> {
        self.taken.lock().expect("no holder panics")
    }
}

impl Taken {
    /// The limit that keeps `destination` from taking one more place, if one does.
    fn limit_reached_by(&self, destination: &Destination) -> Option<usize> {
        let held = self.by_host.get(destination).copied().unwrap_or(0);
        let limit = if held < OWN_PLACES {
            MAX_PLACES
        } else {
            SHARED_PLACES
        };
        (self.total >= limit).then_some(limit)
    }
}

impl Place {
    pub fn is_for(&self, destination: &Destination) -> bool {
        self.destination == *destination
    }

    /// Whether this place's host would be refused another.
    pub fn is_scarce(&self) -> bool {
        let taken = self.room.taken();
        taken.limit_reached_by(&self.destination).is_some()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut taken = self.room.taken();
        taken.total -= 1;
        let held = taken.by_host.get_mut(&self.destination);
        let held = held.expect("a place is counted");
        *held -= 1;
        if *held == 0 {
            taken.by_host.remove(&self.destination);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    fn fill(room: &Room, number: usize) -> Vec<Place> {
        let destination = Destination {
            host: format!("h{number}.test"),
            port: 443,
        };
        iter::from_fn(|| room.take(&destination).ok()).collect()
    }

    #[test]
    fn each_host_has_places_of_its_own_up_to_the_limit_for_all() {
        let room = Room::new("connections");
        let held: Vec<_> = (0..100).map(|number| fill(&room, number)).collect();
        let counts: Vec<_> = held.iter().map(Vec::len).collect();
        assert_eq!(counts[0], SHARED_PLACES);
        assert_eq!(counts[1..50], [OWN_PLACES; 49]);
        assert_eq!(counts.iter().sum::<usize>(), MAX_PLACES);
        drop(held);
        assert!(room.taken().by_host.is_empty());
        assert_eq!(fill(&room, 7).len(), SHARED_PLACES);
    }
}
