//! Telling the client why no agent was started.

use std::{
    io::{self, IsTerminal},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::{
    fault::Fault,
    message::{Kind, Message},
    outlet::Outlet,
    pumps::each_frame,
};
use crate::{refusal::Refusal, sys::blocking::BlockingFd};

/// How long a client has to send its first request, so that there is one to carry the reason for an early end.
pub const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_millis(500);
/// How long to wait for further requests that were sent together with the first.
pub const NEXT_REQUEST_TIMEOUT: Duration = Duration::from_millis(20);

/// Answers the client's first requests with a refusal that came before the agent started, so that an editor shows it.
pub fn answer_refusal(refusal: &Refusal) {
    let Ok(input) = BlockingFd::copy_of(io::stdin()) else {
        return;
    };
    let Ok(output) = BlockingFd::copy_of(io::stdout()) else {
        return;
    };
    if io::stdin().is_terminal() {
        return;
    }
    let fault = Fault::from(refusal.clone());
    let client = Outlet::new(Some(output));
    let (answering, answered) = mpsc::sync_channel(0);
    // If the thread cannot start, the wait below ends at once, and the refusal is only on stderr.
    let _ = thread::Builder::new().spawn(move || {
        each_frame(input, |frame| {
            if let Ok(message) = Message::read(frame, &mut String::new())
                && let Kind::Request(id) = message.kind
            {
                client.send(&fault.answer(&id));
                answering.send(()).ok();
            }
        });
    });
    let started = Instant::now();
    let mut timeout = FIRST_REQUEST_TIMEOUT;
    while answered.recv_timeout(timeout).is_ok() && started.elapsed() < 2 * FIRST_REQUEST_TIMEOUT {
        timeout = NEXT_REQUEST_TIMEOUT;
    }
}
