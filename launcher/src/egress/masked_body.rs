//! The body of a host's answer, masked and passed on piece by piece as it arrives.

use std::{
    mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::{
    HeaderMap,
    body::{Body, Frame, SizeHint},
};

use super::{failure::Failure, issued::Exchange, mask::Mask, room::Place, state::ProxyState};
use crate::{events::Meter, policy::network::Destination};

enum Stage {
    /// The host's data is still coming.
    Data,
    /// The host's data has ended, and these masked trailers are still to be passed on.
    Trailers(HeaderMap),
    Ended,
}

pub struct MaskedBody {
    body: UnsyncBoxBody<Bytes, hyper::Error>,
    mask: Mask,
    exchange: Option<Exchange>,
    meter: Meter,
    stage: Stage,
    state: Arc<ProxyState>,
    destination: Destination,
    /// The request counts as open until its body is dropped.
    _permit: Arc<Place>,
}

impl MaskedBody {
    pub fn new(
        body: impl Body<Data = Bytes, Error = hyper::Error> + Send + 'static,
        mask: Mask,
        state: Arc<ProxyState>,
        destination: Destination,
        permit: Arc<Place>,
    ) -> Self {
        Self {
            body: UnsyncBoxBody::new(body),
            mask,
            exchange: None,
            meter: Meter::default(),
            stage: Stage::Data,
            state,
            destination,
            _permit: permit,
        }
    }

    /// Shows the body to `exchange` and `meter` too, as the agent will see it.
    pub fn read_by(self, exchange: Option<Exchange>, meter: Meter) -> Self {
        Self {
            exchange,
            meter,
            ..self
        }
    }

    /// Masks the host's next frame, or the end of its body, and gives the data that may be passed on now.
    fn mask_frame(&mut self, frame: Option<Frame<Bytes>>) -> Bytes {
        self.stage = match frame.map(Frame::into_data) {
            Some(Ok(piece)) => return self.mask.push(piece),
            Some(Err(other)) => match other.into_trailers() {
                Ok(mut trailers) => {
                    self.mask.headers(&mut trailers);
                    Stage::Trailers(trailers)
                }
                Err(_unknown_frame) => Stage::Ended,
            },
            None => Stage::Ended,
        };
        self.mask.finish()
    }
}

impl Body for MaskedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        while matches!(this.stage, Stage::Data) {
            let next = ready!(Pin::new(&mut this.body).poll_frame(context));
            let piece = match next.transpose() {
                Ok(frame) => this.mask_frame(frame),
                Err(cause) => {
                    let failure = Failure::upstream("the answer broke off", &cause);
                    this.state.report(&this.destination, &failure);
                    return Poll::Ready(Some(Err(cause)));
                }
            };
            if !piece.is_empty() {
                this.meter.count_received(piece.len());
                if let Some(exchange) = &mut this.exchange {
                    exchange.read(&piece);
                }
                return Poll::Ready(Some(Ok(Frame::data(piece))));
            }
        }
        match mem::replace(&mut this.stage, Stage::Ended) {
            Stage::Trailers(trailers) => Poll::Ready(Some(Ok(Frame::trailers(trailers)))),
            Stage::Data | Stage::Ended => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self.stage {
            Stage::Data => self.body.is_end_stream() && self.mask.holds_nothing(),
            Stage::Trailers(_) => false,
            Stage::Ended => true,
        }
    }

    fn size_hint(&self) -> SizeHint {
        if self.mask.holds_nothing() {
            self.body.size_hint()
        } else {
            SizeHint::default()
        }
    }
}
