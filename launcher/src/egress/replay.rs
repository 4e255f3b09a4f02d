//! The body of a request, remembered as it is sent so that it can be sent again.

use std::{
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard},
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::body::{Body, Frame, SizeHint};

/// A request that has sent more than this is not sent again. It is as much as Linux lets a socket hold unsent.
const MAX_REMEMBERED_BYTES: usize = 4 << 20;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// One attempt's reading of the body.
pub struct Replay {
    source: Arc<Mutex<Source>>,
    attempt: usize,
    /// How many bytes this attempt has read.
    position: usize,
}

struct Source {
    body: UnsyncBoxBody<Bytes, hyper::Error>,
    /// All that has been read from `body`. It is `None` once the body cannot be sent again.
    remembered: Option<Vec<u8>>,
    /// The one attempt that may still read.
    attempt: usize,
}

/// Gives each attempt its body.
#[derive(Clone)]
pub struct Recording(Arc<Mutex<Source>>);

impl Recording {
    pub fn new(body: impl Body<Data = Bytes, Error = hyper::Error> + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Source {
            body: UnsyncBoxBody::new(body),
            remembered: Some(Vec::new()),
            attempt: 0,
        })))
    }

    /// The body from its start, if all that has been sent of it is remembered.
    pub fn replay(&self) -> Option<Replay> {
        let mut source = lock(&self.0);
        source.remembered.as_ref()?;
        Some(self.next_attempt(&mut source))
    }

    /// Reads what is left of the body, which no host will get.
    pub async fn discard(self) {
        let mut rest = self.next_attempt(&mut lock(&self.0));
        while let Some(Ok(_frame)) = rest.frame().await {}
    }

    fn next_attempt(&self, source: &mut Source) -> Replay {
        source.attempt += 1;
        Replay {
            source: self.0.clone(),
            attempt: source.attempt,
            position: 0,
        }
    }
}

impl Source {
    fn remembered_after(&self, position: usize) -> &[u8] {
        match &self.remembered {
            Some(remembered) => remembered.get(position..).unwrap_or_default(),
            None => &[],
        }
    }

    /// Remembers `data`. A frame that has none, such as trailers or an error, ends the remembering.
    fn remember(&mut self, data: Option<&Bytes>) {
        match (&mut self.remembered, data) {
            (Some(remembered), Some(data))
                if remembered.len() + data.len() <= MAX_REMEMBERED_BYTES =>
            {
                remembered.extend_from_slice(data);
            }
            _ => self.remembered = None,
        }
    }
}

impl Body for Replay {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = self.get_mut();
        let mut source = lock(&this.source);
        if source.attempt != this.attempt {
            return Poll::Ready(Some(Err("the request was sent again".into())));
        }
        let missed = source.remembered_after(this.position);
        if !missed.is_empty() {
            this.position += missed.len();
            return Poll::Ready(Some(Ok(Frame::data(Bytes::copy_from_slice(missed)))));
        }
        let Some(frame) = ready!(Pin::new(&mut source.body).poll_frame(context)) else {
            return Poll::Ready(None);
        };
        let data = frame.as_ref().ok().and_then(Frame::data_ref);
        this.position += data.map_or(0, Bytes::len);
        source.remember(data);
        Poll::Ready(Some(frame.map_err(BoxError::from)))
    }

    fn is_end_stream(&self) -> bool {
        let source = lock(&self.source);
        source.remembered_after(self.position).is_empty() && source.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let source = lock(&self.source);
        let missed = source.remembered_after(self.position).len() as u64;
        match source.body.size_hint().exact() {
            Some(unread) => SizeHint::with_exact(missed + unread),
            None => SizeHint::default(),
        }
    }
}

fn lock(source: &Mutex<Source>) -> MutexGuard<'_, Source> {
    source.lock().expect("no holder panics")
}

#[cfg(test)]
mod tests {
    use http_body_util::Full;

    use super::*;

    #[tokio::test]
    async fn a_body_can_be_sent_again_until_4_mebibytes_of_it_have_gone() {
        for (bytes, is_remembered) in [(4 << 20, true), ((4 << 20) + 1, false)] {
            let body = Full::<Bytes>::from(vec![0; bytes]).map_err(|never| match never {});
            let recording = Recording::new(body);
            let first = recording.replay().unwrap();
            assert_eq!(first.collect().await.unwrap().to_bytes().len(), bytes);
            assert_eq!(recording.replay().is_some(), is_remembered);
        }
    }
}
