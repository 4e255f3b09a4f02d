//! The agent's stdin, stdout and stderr.
//!
//! The agent never holds the caller's own descriptors, through which it could change a file's mode, push input into
//! a terminal or reconnect a socket. It gets new pipes, or a new terminal, and the launcher copies the bytes.

use std::{
    env,
    ffi::OsString,
    io::{self, IsTerminal, PipeReader, PipeWriter, Write},
    os::fd::{AsFd, OwnedFd},
    thread::{self, JoinHandle},
};

use rustix::{
    event::PollFlags,
    fs::fstat,
    io::{FdFlags, fcntl_setfd},
    stdio::{stderr, stdin, stdout},
    termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize},
};

use crate::sys::blocking::{BlockingFd, when_ready};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wiring {
    Pipes,
    /// Stdout and stderr go to one place, so they share a pipe and keep their order.
    JoinedPipes,
    Terminal,
}

impl Wiring {
    pub fn like_own() -> Self {
        let identity = |stream| {
            fstat(stream)
                .ok()
                .map(|status| (status.st_dev, status.st_ino))
        };
        if [stdin(), stdout(), stderr()]
            .iter()
            .all(IsTerminal::is_terminal)
        {
            Self::Terminal
        } else if identity(stdout()) == identity(stderr()) {
            Self::JoinedPipes
        } else {
            Self::Pipes
        }
    }

    pub fn terminal_type(self) -> Option<OsString> {
        env::var_os("TERM").filter(|_| self == Self::Terminal)
    }

    /// Gives the agent's three descriptors, and the launcher's ends in the order that [`Ends`] takes them.
    pub fn connect(self) -> io::Result<([OwnedFd; 3], Vec<OwnedFd>)> {
        if self == Self::Terminal {
            let nix::pty::OpenptyResult { master, slave } = nix::pty::openpty(None, None)?;
            fcntl_setfd(&master, FdFlags::CLOEXEC)?;
            return Ok((
                [slave.try_clone()?, slave.try_clone()?, slave.try_clone()?],
                vec![master],
            ));
        }
        let ((input, to_input), (from_output, output)) = (io::pipe()?, io::pipe()?);
        let mut ends = vec![to_input.into(), from_output.into()];
        let errors = if self == Self::JoinedPipes {
            output.try_clone()?
        } else {
            let (from_errors, errors) = io::pipe()?;
            ends.push(from_errors.into());
            errors
        };
        Ok(([input.into(), output.into(), errors.into()], ends))
    }
}

/// The launcher's ends: a terminal's master alone, or the pipes of stdin, stdout and perhaps stderr.
pub struct Ends(pub Vec<OwnedFd>);

#[derive(Default)]
pub struct Relay {
    output_pumps: Vec<JoinHandle<()>>,
    /// The agent's terminal, and the settings to give back to the caller's.
    terminal: Option<(OwnedFd, Termios)>,
}

impl Ends {
    /// Starts copying. If `gated`, stdin and stdout are not copied but given back.
    pub fn relay(self, gated: bool) -> io::Result<(Relay, Option<(PipeWriter, PipeReader)>)> {
        let (mut relay, mut ends) = (Relay::default(), self.0.into_iter());
        let input = ends.next().ok_or(io::ErrorKind::NotFound)?;
        let output = ends
            .next()
            .map_or_else(|| relay.attach_terminal(&input), Ok)?;
        relay.output_pumps.extend(
            ends.next()
                .map(|errors| spawn_pump(errors, stderr()))
                .transpose()?,
        );
        if gated {
            return Ok((relay, Some((input.into(), output.into()))));
        }
        spawn_pump(stdin(), input)?;
        relay.output_pumps.push(spawn_pump(output, stdout())?);
        Ok((relay, None))
    }
}

impl Relay {
    /// Makes the agent's terminal like the caller's, and the caller's a plain wire to it.
    fn attach_terminal(&mut self, master: &OwnedFd) -> io::Result<OwnedFd> {
        let mut settings = tcgetattr(stdin())?;
        tcsetattr(master, OptionalActions::Now, &settings)?;
        self.terminal = Some((master.try_clone()?, settings.clone()));
        self.resize();
        settings.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &settings)?;
        master.try_clone()
    }

    pub fn resize(&self) {
        if let Some((master, _)) = &self.terminal {
            let _ = tcgetwinsize(stdin()).and_then(|size| tcsetwinsize(master, size));
        }
    }

    pub fn take_output_pumps(&mut self) -> Vec<JoinHandle<()>> {
        std::mem::take(&mut self.output_pumps)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some((_, settings)) = &self.terminal {
            let _ = tcsetattr(stdin(), OptionalActions::Now, settings);
        }
    }
}

fn spawn_pump(
    from: impl AsFd + Send + 'static,
    to: impl AsFd + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().spawn(move || pump(from, BlockingFd(to)))
}

/// Copies until either side ends.
pub fn pump(from: impl AsFd, mut to: impl Write) {
    let mut buffer = Vec::with_capacity(64 << 10);
    let from = from.as_fd();
    while let Ok(1..) = when_ready(from, PollFlags::IN, || {
        rustix::io::read(from, rustix::buffer::spare_capacity(&mut buffer))
    }) && to.write_all(&buffer).is_ok()
    {
        buffer.clear();
    }
}
