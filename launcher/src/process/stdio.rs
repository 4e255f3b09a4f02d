//! The agent's stdin, stdout and stderr.
//!
//! The agent never holds the caller's own descriptors, through which it could change a file's mode, push input into
//! a terminal or reconnect a socket. It gets new pipes, or a new terminal, and the launcher copies the bytes.

use std::{
    cell::Cell,
    env,
    ffi::OsString,
    io::{self, IsTerminal, PipeReader, PipeWriter, Write},
    mem,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    thread::{self, JoinHandle},
    time::Duration,
};

use rustix::{
    buffer::spare_capacity,
    event::PollFlags,
    fs::fstat,
    io::{FdFlags, fcntl_setfd, ioctl_fionread},
    stdio::{stderr, stdin, stdout},
    termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize},
};
use serde::{Deserialize, Serialize};

use super::descriptor::Descriptor;
use crate::sys::blocking::{BlockingFd, when_ready};

const PUMP_BYTES: usize = 64 << 10;
/// How often, and how many times, to look whether a stopped agent's last output has been passed on.
const SETTLE_INTERVAL: Duration = Duration::from_millis(20);
const SETTLE_ROUNDS: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wiring {
    Pipes,
    /// Stdout and stderr go to one place, so they share a pipe and keep their order.
    JoinedPipes,
    Terminal,
}

/// The launcher's ends of the agent's stdio.
#[derive(Serialize, Deserialize)]
pub enum LauncherEnds {
    Terminal {
        master: Descriptor,
    },
    Pipes {
        input: Descriptor,
        output: Descriptor,
        errors: Option<Descriptor>,
    },
}

impl Wiring {
    /// The wiring that is most like the launcher's own.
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

    /// The caller's variables that say what its terminal can do.
    pub fn terminal_variables(self) -> Vec<(String, OsString)> {
        let mut variables = Vec::new();
        if self == Self::Terminal {
            for name in ["TERM", "COLORTERM"] {
                if let Some(value) = env::var_os(name) {
                    variables.push((name.to_owned(), value));
                }
            }
        }
        variables
    }

    /// Gives the agent's descriptors 0, 1 and 2, and the launcher's ends of them.
    pub(super) fn connect(self) -> io::Result<([OwnedFd; 3], LauncherEnds)> {
        if self == Self::Terminal {
            let nix::pty::OpenptyResult { master, slave } = nix::pty::openpty(None, None)?;
            fcntl_setfd(&master, FdFlags::CLOEXEC)?;
            let agents = [slave.try_clone()?, slave.try_clone()?, slave.try_clone()?];
            return Ok((
                agents,
                LauncherEnds::Terminal {
                    master: Descriptor(master),
                },
            ));
        }
        let (agents_input, input) = io::pipe()?;
        let (output, agents_output) = io::pipe()?;
        let (errors, agents_errors) = if self == Self::JoinedPipes {
            (None, agents_output.try_clone()?)
        } else {
            let (errors, agents_errors) = io::pipe()?;
            (Some(Descriptor::new(errors)), agents_errors)
        };
        let ends = LauncherEnds::Pipes {
            input: Descriptor::new(input),
            output: Descriptor::new(output),
            errors,
        };
        Ok((
            [
                agents_input.into(),
                agents_output.into(),
                agents_errors.into(),
            ],
            ends,
        ))
    }
}

/// The agent's stdin and stdout, for the gate to carry.
pub struct GatedPipes {
    pub to_agent: PipeWriter,
    pub from_agent: PipeReader,
}

/// The copying that is under way. Dropping it gives the caller's terminal its settings back.
#[derive(Default)]
pub struct Relay {
    output_pumps: Vec<JoinHandle<()>>,
    terminal: Option<AttachedTerminal>,
}

struct AttachedTerminal {
    master: OwnedFd,
    callers_settings: Termios,
    raw_settings: Termios,
    is_raw: Cell<bool>,
}

impl LauncherEnds {
    /// Starts copying. If `gated`, the pipes of stdin and stdout are not copied but given back.
    pub fn relay(self, gated: bool) -> io::Result<(Relay, Option<GatedPipes>)> {
        let mut relay = Relay::default();
        let (input, output) = match self {
            Self::Terminal { master } => {
                relay.attach_terminal(master.0.as_fd())?;
                (master.0.try_clone()?, master.0)
            }
            Self::Pipes {
                input,
                output,
                errors,
            } => {
                if let Some(errors) = errors {
                    relay.output_pumps.push(spawn_pump(errors.0, stderr())?);
                }
                (input.0, output.0)
            }
        };
        if gated {
            let pipes = GatedPipes {
                to_agent: input.into(),
                from_agent: output.into(),
            };
            return Ok((relay, Some(pipes)));
        }
        spawn_pump(stdin(), input)?;
        relay.output_pumps.push(spawn_pump(output, stdout())?);
        Ok((relay, None))
    }
}

impl Relay {
    /// Makes the agent's terminal like the caller's, and the caller's a plain wire to it.
    fn attach_terminal(&mut self, master: BorrowedFd) -> io::Result<()> {
        let callers_settings = tcgetattr(stdin())?;
        tcsetattr(master, OptionalActions::Now, &callers_settings)?;
        let mut raw_settings = callers_settings.clone();
        raw_settings.make_raw();
        self.terminal = Some(AttachedTerminal {
            master: master.try_clone_to_owned()?,
            callers_settings,
            raw_settings,
            is_raw: Cell::new(false),
        });
        self.take_terminal()
    }

    /// Makes the caller's terminal a plain wire, and the agent's terminal the same size.
    pub fn take_terminal(&self) -> io::Result<()> {
        if let Some(terminal) = &self.terminal {
            tcsetattr(stdin(), OptionalActions::Now, &terminal.raw_settings)?;
            terminal.is_raw.set(true);
            self.resize();
        }
        Ok(())
    }

    /// Gives the agent's terminal the size of the caller's.
    pub fn resize(&self) {
        if let Some(terminal) = &self.terminal
            && let Ok(size) = tcgetwinsize(stdin())
        {
            let _ = tcsetwinsize(&terminal.master, size);
        }
    }

    /// Gives the caller's terminal its own settings, unless it has them.
    pub fn release_terminal(&self) {
        if let Some(terminal) = &self.terminal
            && terminal.is_raw.replace(false)
        {
            let _ = tcsetattr(stdin(), OptionalActions::Now, &terminal.callers_settings);
        }
    }

    /// Waits a moment for what the agent has written to reach the caller's terminal.
    pub fn settle_output(&self) {
        let Some(terminal) = &self.terminal else {
            return;
        };
        for _ in 0..SETTLE_ROUNDS {
            let is_waiting = matches!(ioctl_fionread(&terminal.master), Ok(1..));
            // The pump may hold bytes that it has read and not yet written.
            thread::sleep(SETTLE_INTERVAL);
            if !is_waiting {
                return;
            }
        }
    }

    pub fn take_output_pumps(&mut self) -> Vec<JoinHandle<()>> {
        mem::take(&mut self.output_pumps)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.release_terminal();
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
    let from = from.as_fd();
    // The buffer is never zeroed, so a quiet stream touches little of it.
    let mut buffer = Vec::with_capacity(PUMP_BYTES);
    loop {
        let read = when_ready(from, PollFlags::IN, || {
            rustix::io::read(from, spare_capacity(&mut buffer))
        });
        if !matches!(read, Ok(1..)) || to.write_all(&buffer).is_err() {
            return;
        }
        buffer.clear();
    }
}
