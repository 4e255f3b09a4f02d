//! The `endpoint` event, by which a server of the older SSE transport tells the URL for the client's messages.

use std::{
    mem,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming};

/// The `endpoint` event comes first and is short. The search for it ends at an event that is longer than this.
const MAX_EVENT_BYTES: usize = 64 << 10;

/// Gives the URL to pass on in place of the server's, if it is to change.
type Replace = Box<dyn Fn(&str) -> Option<String> + Send>;

/// A stream of events with the URL in its first `endpoint` event replaced.
pub struct EventStream {
    body: Incoming,
    rewriter: Rewriter,
}

pub struct Rewriter {
    replace: Replace,
    /// The event that is not complete yet.
    event: Vec<u8>,
    is_done: bool,
}

impl EventStream {
    pub fn new(body: Incoming, replace: Replace) -> Self {
        let rewriter = Rewriter::new(replace);
        Self { body, rewriter }
    }
}

impl Rewriter {
    pub fn new(replace: Replace) -> Self {
        Self {
            replace,
            event: Vec::new(),
            is_done: false,
        }
    }

    /// Takes the next piece of the stream, and gives what may be passed on now.
    pub fn push(&mut self, piece: Bytes) -> Bytes {
        if self.is_done {
            return piece;
        }
        let mut ready = Vec::new();
        let mut bytes = piece.iter();
        while !self.is_done
            && let Some(&byte) = bytes.next()
        {
            self.event.push(byte);
            if ends_with_blank_line(&self.event) {
                ready.append(&mut self.finish_event());
            } else if self.event.len() > MAX_EVENT_BYTES {
                ready.append(&mut self.event);
                self.is_done = true;
            } else if self.event == b"\n" {
                // This is the second half of the CRLF that ended the last event, which a client may be waiting for.
                ready.append(&mut self.event);
            }
        }
        ready.extend(bytes);
        ready.into()
    }

    fn finish_event(&mut self) -> Vec<u8> {
        let event = mem::take(&mut self.event);
        let text = str::from_utf8(&event).unwrap_or_default();
        let (Some("endpoint"), Some(url)) = (field(text, "event:"), field(text, "data:")) else {
            return event;
        };
        self.is_done = true;
        match (self.replace)(url) {
            Some(link) => format!("event: endpoint\ndata: {link}\n\n").into(),
            None => event,
        }
    }
}

/// Lines end with CRLF, LF or CR. Any other two of these bytes in a row are therefore two line ends.
fn ends_with_blank_line(event: &[u8]) -> bool {
    matches!(event, [.., b'\n', b'\n' | b'\r'] | [.., b'\r', b'\r'])
}

/// The value of the event's first line that starts with `prefix`.
fn field<'a>(event: &'a str, prefix: &str) -> Option<&'a str> {
    let mut lines = event.trim_start_matches('\u{feff}').split(['\r', '\n']);
    lines.find_map(|line| Some(line.strip_prefix(prefix)?.trim()))
}

impl Body for EventStream {
    type Data = Bytes;
    type Error = hyper::Error;

    /// An event that is incomplete when the stream ends is dropped, as a client would drop it.
    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { body, rewriter } = self.get_mut();
        let frame = ready!(Pin::new(body).poll_frame(context)?);
        Poll::Ready(frame.map(|frame| Ok(frame.map_data(|piece| rewriter.push(piece)))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(stream: &str, piece_bytes: usize) -> String {
        let mut rewriter = Rewriter::new(Box::new(|url| Some(format!("<{url}>"))));
        let mut seen = Vec::new();
        for piece in stream.as_bytes().chunks(piece_bytes) {
            seen.extend(rewriter.push(Bytes::copy_from_slice(piece)));
        }
        String::from_utf8(seen).unwrap()
    }

    #[test]
    fn only_the_url_changes_whatever_the_line_ends_and_pieces() {
        for line_end in ["\n", "\r\n", "\r"] {
            let before = ": hello\n\nevent: ping\ndata: /a\n\n".replace('\n', line_end);
            let endpoint = "data:/b?c=d\nevent:endpoint\n\n".replace('\n', line_end);
            let after = "data: /e\n\ndata: unfinished".replace('\n', line_end);
            let blank = if line_end == "\r\n" { "\n" } else { "" };
            for piece_bytes in 1..100 {
                assert_eq!(rewritten(&before, piece_bytes), before);
                assert_eq!(
                    rewritten(&format!("{before}{endpoint}{after}"), piece_bytes),
                    format!("{before}event: endpoint\ndata: </b?c=d>\n\n{blank}{after}")
                );
            }
        }
    }

    #[test]
    fn a_long_event_is_not_held_back() {
        let stream = format!("data: {}", "a".repeat(2 * MAX_EVENT_BYTES));
        assert_eq!(rewritten(&stream, 1000), stream);
    }
}
