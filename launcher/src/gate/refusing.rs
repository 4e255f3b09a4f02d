//! Telling the client why no agent was started.

use std::{
    io::{self, IsTerminal},
    sync::mpsc,
    thread,
    time::Instant,
};

use super::{
    FIRST_REQUEST, NEXT_REQUEST,
    fault::Fault,
    message::{Kind, Message},
    outlet::Outlet,
    pumps::each_frame,
};
use crate::{refusal::Refusal, sys::blocking::BlockingFd};

/// Answers the client's first requests with a refusal that came before the agent started, so that an editor shows it.
pub fn answer_refusal(refusal: &Refusal) {
    let (Ok(input), Ok(output)) = (
        BlockingFd::copy_of(io::stdin()),
        BlockingFd::copy_of(io::stdout()),
    ) else {
        return;
    };
    if io::stdin().is_terminal() {
        return;
    }
    let (fault, client) = (Fault::from(refusal.clone()), Outlet::new(Some(output)));
    let (answering, answered) = mpsc::sync_channel(0);
    thread::spawn(move || {
        each_frame(input, |frame| {
            if let Ok(Message {
                kind: Kind::Request(id),
                ..
            }) = Message::read(frame, &mut String::new())
            {
                client.send(&fault.answer(&id));
                answering.send(()).ok();
            }
        });
    });
    let (started, mut patience) = (Instant::now(), FIRST_REQUEST);
    while answered.recv_timeout(patience).is_ok() && started.elapsed() < 2 * FIRST_REQUEST {
        patience = NEXT_REQUEST;
    }
}
