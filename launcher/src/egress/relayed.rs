//! The body of a host's answer, masked and passed on piece by piece as it arrives.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use hyper::{
    HeaderMap,
    body::{Body, Frame, Incoming, SizeHint},
};
use tokio::sync::OwnedSemaphorePermit;

use super::{Shared, failure::Failure, mask::Mask};
use crate::policy::network::Destination;

pub struct Relayed {
    body: Incoming,
    mask: Mask,
    /// Set when the host's data has ended: the trailers that are still to be passed on, if any.
    last: Option<Option<HeaderMap>>,
    shared: Arc<Shared>,
    destination: Destination,
    _place: Arc<OwnedSemaphorePermit>,
}

impl Relayed {
    pub(super) fn new(
        body: Incoming,
        mask: Mask,
        shared: Arc<Shared>,
        destination: Destination,
        place: Arc<OwnedSemaphorePermit>,
    ) -> Self {
        Self {
            body,
            mask,
            last: None,
            shared,
            destination,
            _place: place,
        }
    }
}

impl Body for Relayed {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        loop {
            if let Some(trailers) = &mut this.last {
                return Poll::Ready(
                    trailers
                        .take()
                        .map(|trailers| Ok(Frame::trailers(trailers))),
                );
            }
            let piece = match ready!(Pin::new(&mut this.body).poll_frame(context)).transpose() {
                Ok(frame) => match frame.map(Frame::into_data) {
                    Some(Ok(piece)) => this.mask.piece(piece),
                    end => {
                        let mut trailers = end.and_then(|frame| frame.err()?.into_trailers().ok());
                        trailers
                            .iter_mut()
                            .for_each(|trailers| this.mask.headers(trailers));
                        this.last = Some(trailers);
                        this.mask.finish()
                    }
                },
                Err(cause) => {
                    this.shared.report(
                        &this.destination,
                        &Failure::upstream("the answer broke off", &cause),
                    );
                    return Poll::Ready(Some(Err(cause)));
                }
            };
            if !piece.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(piece))));
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.last.as_ref().map_or(
            self.body.is_end_stream() && self.mask.holds_nothing(),
            Option::is_none,
        )
    }

    fn size_hint(&self) -> SizeHint {
        if self.mask.holds_nothing() {
            self.body.size_hint()
        } else {
            SizeHint::default()
        }
    }
}
