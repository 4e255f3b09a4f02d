//! Giving the caller a new file and its answer in one step, which spares two switches between processes.
//!
//! The caller then runs on while the supervisor still has its copy of the descriptor. Until that copy is closed, the
//! file cannot be run, and closing the caller's descriptor does not release its lock. So the calls that lead to running
//! or locking a file wait for the handovers that are under way.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    sync::RwLock,
};

use super::call::{Call, Reply};

#[derive(Default)]
pub struct Handovers(RwLock<()>);

impl Handovers {
    /// `file` must have no execute bit, so that it takes a supervised call to make it a program.
    pub fn answer_with(
        &self,
        call: &Call,
        file: OwnedFd,
        close_on_exec: bool,
    ) -> io::Result<Reply> {
        let _under_way = self.0.read().expect("no holder panics");
        let answered = call.install_and_answer(file.as_fd(), close_on_exec);
        drop(file);
        answered.map(|_| Reply::Elsewhere)
    }

    /// Returns once the supervisor has no copy of any file that the agent has got so far.
    pub fn wait(&self) {
        drop(self.0.write().expect("no holder panics"));
    }
}
