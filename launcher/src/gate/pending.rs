//! The requests of one side that the other has not answered yet.

use std::collections::BTreeMap;

use super::{fault::Fault, response::Id};

/// The most requests that each side may have unanswered.
const MAX_PENDING: usize = 1024;

/// `T` is what the gate must know when the answer comes.
pub struct Pending<T>(BTreeMap<Id, T>);

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Pending<T> {
    pub fn register(&mut self, id: &Id, value: T) -> Result<(), Fault> {
        if self.0.contains_key(id) {
            return Err(Fault::invalid_request(
                "an unanswered request has this id already",
            ));
        }
        if self.0.len() >= MAX_PENDING {
            return Err(Fault::invalid_request(format_args!(
                "{MAX_PENDING} requests are unanswered; wait for some"
            )));
        }
        self.0.insert(id.clone(), value);
        Ok(())
    }

    /// The request that an answer with this id is for.
    pub fn answered_by(&self, id: &Id) -> Result<&T, Fault> {
        let request = self.0.get(id);
        request.ok_or_else(|| Fault::invalid_request("it answers no outstanding request"))
    }

    pub fn remove(&mut self, id: &Id) -> Option<T> {
        self.0.remove(id)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.values()
    }

    pub fn into_ids(self) -> impl Iterator<Item = Id> {
        self.0.into_keys()
    }
}
