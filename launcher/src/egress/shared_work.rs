//! Work that is done once for all who need it at the same time.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex},
};

use tokio::sync::watch;

pub struct SharedWork<Key, Outcome> {
    under_way: Arc<Mutex<HashMap<Key, watch::Receiver<Option<Outcome>>>>>,
}

impl<Key, Outcome> SharedWork<Key, Outcome>
where
    Key: Clone + Eq + Hash + Send + 'static,
    Outcome: Clone + Send + Sync + 'static,
{
    pub fn new() -> Self {
        Self {
            under_way: Arc::default(),
        }
    }

    /// Gives the outcome of the work that is under way for `key`, or else of `work`.
    ///
    /// Work that has begun goes on to its end, even if nobody waits for it any more.
    pub async fn outcome(
        &self,
        key: &Key,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> Outcome {
        let mut receiver = self.join_or_begin(key, work);
        let outcome = receiver.wait_for(Option::is_some).await;
        let outcome = outcome.expect("the work sends its outcome").clone();
        outcome.expect("the outcome was awaited")
    }

    fn join_or_begin(
        &self,
        key: &Key,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> watch::Receiver<Option<Outcome>> {
        let mut under_way = self.under_way.lock().expect("no holder panics");
        if let Some(receiver) = under_way.get(key) {
            return receiver.clone();
        }
        let (sender, receiver) = watch::channel(None);
        under_way.insert(key.clone(), receiver.clone());
        let under_way = self.under_way.clone();
        let key = key.clone();
        tokio::spawn(async move {
            let outcome = work.await;
            under_way.lock().expect("no holder panics").remove(&key);
            sender.send_replace(Some(outcome));
        });
        receiver
    }
}
