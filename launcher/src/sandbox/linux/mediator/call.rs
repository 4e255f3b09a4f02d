//! One supervised call: copying its arguments out of the agent, and answering it.
//!
//! Should the caller die and its id be reused meanwhile, Landlock keeps the supervisor from reading any process
//! outside the sandbox, and the answer goes nowhere.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, IoSlice, IoSliceMut},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::{ffi::OsStringExt, fs::FileExt},
    },
    path::{Path, PathBuf},
    sync::OnceLock,
    thread,
};

use libc::{c_int, c_long, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::Pid,
};

use super::{attempt::Request, caller::Caller, lookup};
pub use super::{
    lookup::{LastLink, handle_path, location},
    reply::Reply,
};
use crate::sys::linux::{answer_call, install_descriptor, is_call_waiting, receive_call};

const PAGE: usize = 4096;
const PATH_MAX: usize = 4096;
/// What `/proc/PID/syscall` says of a thread that is not asleep.
const RUNNING: [u8; 7] = *b"running";

pub struct Call<'a> {
    listener: BorrowedFd<'a>,
    notification: seccomp_notif,
    pub caller: Caller,
    /// The strings that have been copied, by argument. Several mediators may look at one.
    texts: [OnceLock<PathBuf>; 6],
}

/// A call that may be answered after the one who received it has gone on.
pub struct DeferredCall {
    listener: OwnedFd,
    notification: seccomp_notif,
    caller: Caller,
}

impl DeferredCall {
    pub fn thread(&self) -> Pid {
        self.caller.thread
    }

    pub fn answer(self, reply: io::Result<Reply>) {
        let call = Call {
            listener: self.listener.as_fd(),
            notification: self.notification,
            caller: self.caller,
            texts: Default::default(),
        };
        call.answer(reply);
    }
}

impl<'a> Call<'a> {
    pub fn new(listener: BorrowedFd<'a>, notification: seccomp_notif) -> io::Result<Self> {
        let caller = Caller {
            thread: Pid::from_raw(notification.pid.cast_signed()).ok_or(Errno::SRCH)?,
            attempt: None,
        };
        Ok(Self {
            listener,
            notification,
            caller,
            texts: Default::default(),
        })
    }

    /// Waits for the next call. Gives `None` once every process under the filter has gone.
    pub fn next(listener: BorrowedFd<'a>) -> Option<Self> {
        loop {
            if let Ok(notification) = receive_call(listener) {
                return Self::new(listener, notification).ok();
            }
            // Otherwise one caller was interrupted or killed while it waited.
            let mut state = [PollFd::new(&listener, PollFlags::IN)];
            if poll(&mut state, Some(&Timespec::default())).is_ok()
                && state[0].revents().contains(PollFlags::HUP)
            {
                return None;
            }
        }
    }

    /// Whether the caller is still waiting for the answer.
    pub fn is_waiting(&self) -> bool {
        let is_waiting = is_call_waiting(self.listener, self.id());
        if !is_waiting {
            self.note_cut_short();
        }
        is_waiting
    }

    pub fn defer(&self) -> io::Result<DeferredCall> {
        self.caller.require_waiting()?;
        Ok(DeferredCall {
            listener: self.listener.try_clone_to_owned()?,
            notification: self.notification,
            caller: self.caller.clone(),
        })
    }

    pub fn id(&self) -> u64 {
        self.notification.id
    }

    /// Whether this call has the number and the arguments of an earlier one.
    pub fn has_arguments_of(&self, earlier: &Request) -> bool {
        let arguments = self.notification.data.args;
        let has_value = |(&index, &value): (&usize, &u64)| arguments[index] == value;
        let has_bytes = |(&index, bytes): (&usize, &Vec<u8>)| {
            let present = self.read_at(self.address(index), bytes.len());
            present.is_ok_and(|present| present == *bytes)
        };
        self.number() == earlier.number
            && earlier.values.iter().all(has_value)
            && earlier.memory.iter().all(has_bytes)
    }

    fn note_cut_short(&self) {
        self.caller.note(|record| record.is_cut_short = true);
    }

    fn note_memory(&self, index: usize, bytes: &[u8]) {
        self.caller.note(|record| {
            record.request.memory.insert(index, bytes.to_vec());
        });
    }

    pub fn number(&self) -> c_long {
        self.notification.data.nr.into()
    }

    pub fn argument(&self, index: usize) -> u64 {
        let value = self.notification.data.args[index];
        self.caller.note(|record| {
            record.request.values.insert(index, value);
        });
        value
    }

    /// An argument as the kernel reads an `int`.
    #[expect(clippy::cast_possible_truncation)]
    pub fn int(&self, index: usize) -> c_int {
        self.argument(index) as c_int
    }

    fn address(&self, index: usize) -> usize {
        self.notification.data.args[index]
            .try_into()
            .expect("pointers have 64 bits")
    }

    fn read_at(&self, base: usize, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let thread = nix::unistd::Pid::from_raw(self.caller.thread.as_raw_pid());
        let read = process_vm_readv(
            thread,
            &mut [IoSliceMut::new(&mut bytes)],
            &[RemoteIoVec { base, len: length }],
        )?;
        if read == length {
            Ok(bytes)
        } else {
            Err(Errno::FAULT.into())
        }
    }

    /// Copies the bytes that an argument points to.
    pub fn bytes(&self, index: usize, length: usize) -> io::Result<Vec<u8>> {
        self.vouch_for(index, self.read_at(self.address(index), length))
    }

    /// Copies the string that an argument points to.
    pub fn text(&self, index: usize) -> io::Result<PathBuf> {
        if let Some(text) = self.texts[index].get() {
            return Ok(text.clone());
        }
        let mut text = self.vouch_for(index, self.read_through_nul(self.address(index)))?;
        text.pop();
        let text = self.texts[index].get_or_init(|| OsString::from_vec(text).into());
        Ok(text.clone())
    }

    fn read_through_nul(&self, start: usize) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < PATH_MAX {
            // Never across a page, since the next may be unmapped.
            let next = start.wrapping_add(text.len());
            let part = self.read_at(next, (PAGE - next % PAGE).min(256))?;
            if let Some(end) = memchr::memchr(0, &part) {
                text.extend(&part[..=end]);
                return Ok(text);
            }
            text.extend(part);
        }
        Err(Errno::NAMETOOLONG.into())
    }

    /// Gives what was read through an argument, unless the caller has left the call and so may have changed it.
    fn vouch_for(&self, index: usize, read: io::Result<Vec<u8>>) -> io::Result<Vec<u8>> {
        let bytes = read.inspect_err(|_| self.note_cut_short())?;
        self.caller.require_waiting()?;
        self.note_memory(index, &bytes);
        Ok(bytes)
    }

    pub fn write(&self, index: usize, bytes: &[u8]) -> io::Result<()> {
        self.caller.require_waiting()?;
        let thread = nix::unistd::Pid::from_raw(self.caller.thread.as_raw_pid());
        process_vm_writev(
            thread,
            &[IoSlice::new(bytes)],
            &[RemoteIoVec {
                base: self.address(index),
                len: bytes.len(),
            }],
        )
        .inspect_err(|_| self.note_cut_short())?;
        // A kept answer is good only for a call whose memory still holds this part of it.
        self.note_memory(index, bytes);
        Ok(())
    }

    /// The supervisor's way to one of the caller's descriptors, or to its working directory.
    pub fn descriptor_path(&self, number: c_int) -> PathBuf {
        self.caller.descriptor_path(number)
    }

    /// A handle on what `path` names for the caller, starting at its descriptor `start`; on that itself if `path` is
    /// empty. Whatever the spelling leads to, it is this handle that gets checked and used.
    pub fn resolve(&self, start: c_int, path: &Path, last_link: LastLink) -> io::Result<OwnedFd> {
        if path.as_os_str().is_empty() {
            return lookup::open_descriptor(&self.caller, start);
        }
        lookup::resolve(&self.caller, start, path, last_link)
    }

    /// As [`Self::resolve`], for the path that an argument points to, which may not be empty.
    pub fn resolve_argument(
        &self,
        start: c_int,
        index: usize,
        last_link: LastLink,
    ) -> io::Result<OwnedFd> {
        lookup::resolve(&self.caller, start, &self.text(index)?, last_link)
    }

    /// Copies a descriptor into the caller, and gives its number there. The call still needs an answer.
    pub fn install(&self, descriptor: BorrowedFd, close_on_exec: bool) -> io::Result<c_int> {
        let mut leftover = None;
        self.caller
            .note(|record| leftover = record.leftovers.last().copied());
        let number = match leftover {
            Some(number) => self.replace(number, descriptor, close_on_exec)?,
            None => self.add_descriptor(descriptor, close_on_exec, 0, 0)?,
        };
        self.note_descriptor(number);
        self.caller.note(|record| {
            record.leftovers.pop();
            record.installed.push(number);
        });
        Ok(number)
    }

    /// As [`Self::install`], under `number`, in the place of any descriptor that has it.
    pub fn replace(
        &self,
        number: c_int,
        descriptor: BorrowedFd,
        close_on_exec: bool,
    ) -> io::Result<c_int> {
        let set = u32::try_from(libc::SECCOMP_ADDFD_FLAG_SETFD).expect("it is one low bit");
        self.add_descriptor(descriptor, close_on_exec, set, number)?;
        self.note_descriptor(number);
        Ok(number)
    }

    /// As [`Self::install`], and the call returns that number.
    pub fn install_and_answer(
        &self,
        descriptor: BorrowedFd,
        close_on_exec: bool,
    ) -> io::Result<c_int> {
        let send = u32::try_from(libc::SECCOMP_ADDFD_FLAG_SEND).expect("it is one low bit");
        let number = self.add_descriptor(descriptor, close_on_exec, send, 0)?;
        self.finish(None);
        Ok(number)
    }

    /// A repeated call finds the descriptor that this one has put at `number`.
    fn note_descriptor(&self, number: c_int) {
        self.caller.note(|record| {
            let inode = self.caller.inode_at(number);
            record.request.descriptors.insert(number, inode);
        });
    }

    fn add_descriptor(
        &self,
        descriptor: BorrowedFd,
        close_on_exec: bool,
        flags: u32,
        number: c_int,
    ) -> io::Result<c_int> {
        let request = seccomp_notif_addfd {
            id: self.notification.id,
            flags,
            srcfd: descriptor.as_raw_fd().cast_unsigned(),
            newfd: number.cast_unsigned(),
            newfd_flags: if close_on_exec {
                libc::O_CLOEXEC.cast_unsigned()
            } else {
                0
            },
        };
        install_descriptor(self.listener, &request).inspect_err(|_| self.note_cut_short())
    }

    pub fn answer(&self, reply: io::Result<Reply>) {
        if !matches!(reply, Ok(Reply::Elsewhere)) {
            self.finish(self.send(reply));
        }
    }

    fn finish(&self, undelivered: Option<io::Result<Reply>>) {
        self.caller.note(|record| record.finish(undelivered));
    }

    /// Gives back what is left of the reply if the caller has been killed or interrupted.
    pub fn send(&self, reply: io::Result<Reply>) -> Option<io::Result<Reply>> {
        let mut answer = seccomp_notif_resp {
            id: self.notification.id,
            val: 0,
            error: 0,
            flags: 0,
        };
        match &reply {
            Ok(Reply::Done) => {}
            Ok(Reply::Value(value)) => answer.val = *value,
            Ok(Reply::Continue) => {
                answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE
                    .try_into()
                    .expect("it is one low bit");
            }
            Ok(Reply::Descriptor {
                descriptor,
                close_on_exec,
            }) => {
                let installed = self.install(descriptor.as_fd(), *close_on_exec);
                if installed.is_err() && !self.is_waiting() {
                    return Some(reply);
                }
                // While this copy is open for writing, the caller could not run the file, nor be rid of its locks.
                drop(reply);
                return self.send(installed.map(|number| Reply::Value(number.into())));
            }
            Ok(Reply::Elsewhere) => return None,
            Err(cause) => answer.error = -cause.raw_os_error().unwrap_or(libc::EINVAL),
        }
        let may_be_kept = self.caller.attempt.is_some() && !matches!(reply, Ok(Reply::Continue));
        // It is closed only after the answer, which must follow the look at it as closely as possible.
        let _state = may_be_kept.then(|| self.await_sleep());
        match answer_call(self.listener, &answer) {
            Ok(()) => None,
            Err(_) => Some(reply),
        }
    }

    /// The kernel accepts an answer for a thread that a signal has just woken, and may then drop it without a word.
    /// So the answer waits until the thread either sleeps in its call or has left it. That leaves only a signal that
    /// arrives, and wakes the thread, between this look and the answer.
    fn await_sleep(&self) -> io::Result<File> {
        let state = File::open(format!("/proc/{}/syscall", self.caller.thread))?;
        loop {
            let mut start = [0; RUNNING.len()];
            state.read_at(&mut start, 0)?;
            if start != RUNNING || !self.is_waiting() {
                return Ok(state);
            }
            thread::yield_now();
        }
    }
}
