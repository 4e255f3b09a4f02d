//! One supervised call: copying its arguments out of the agent, and answering it.
//!
//! Should the caller die and its id be reused meanwhile, Landlock keeps the supervisor from reading any process
//! outside the sandbox, and the answer goes nowhere.

use std::{
    ffi::OsString,
    io::{self, IoSlice, IoSliceMut},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::ffi::OsStringExt,
    },
    path::{Path, PathBuf},
};

use libc::{c_int, c_long, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::Pid,
};

use super::lookup;
pub use super::lookup::{LastLink, handle_path, location};
use crate::sys::linux::{answer_call, install_descriptor, is_call_waiting, receive_call};

const PAGE: usize = 4096;
const PATH_MAX: usize = 4096;

pub enum Reply {
    /// The kernel carries out the call as the agent made it.
    Continue,
    Done,
    Value(i64),
    /// The call returns a copy of this descriptor.
    Descriptor {
        descriptor: OwnedFd,
        close_on_exec: bool,
    },
    /// The answer has been sent, or will be from another thread.
    Elsewhere,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    listener: BorrowedFd<'a>,
    notification: seccomp_notif,
    pub thread: Pid,
}

/// A call that may be answered after the one who received it has gone on.
pub struct DeferredCall {
    listener: OwnedFd,
    notification: seccomp_notif,
    thread: Pid,
}

impl DeferredCall {
    pub fn answer(self, reply: io::Result<Reply>) {
        let call = Call {
            listener: self.listener.as_fd(),
            notification: self.notification,
            thread: self.thread,
        };
        call.answer(reply);
    }
}

impl<'a> Call<'a> {
    /// Waits for the next call. Gives `None` once every process under the filter has gone.
    pub fn next(listener: BorrowedFd<'a>) -> Option<Self> {
        loop {
            if let Ok(notification) = receive_call(listener) {
                return Some(Self {
                    listener,
                    notification,
                    thread: Pid::from_raw(notification.pid.cast_signed())?,
                });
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
        is_call_waiting(self.listener, self.notification.id)
    }

    pub fn defer(&self) -> io::Result<DeferredCall> {
        Ok(DeferredCall {
            listener: self.listener.try_clone_to_owned()?,
            notification: self.notification,
            thread: self.thread,
        })
    }

    pub fn number(&self) -> c_long {
        self.notification.data.nr.into()
    }

    pub fn argument(&self, index: usize) -> u64 {
        self.notification.data.args[index]
    }

    /// An argument as the kernel reads an `int`.
    #[expect(clippy::cast_possible_truncation)]
    pub fn int(&self, index: usize) -> c_int {
        self.argument(index) as c_int
    }

    fn address(&self, index: usize) -> usize {
        self.argument(index)
            .try_into()
            .expect("pointers have 64 bits")
    }

    fn read_at(&self, base: usize, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let thread = nix::unistd::Pid::from_raw(self.thread.as_raw_pid());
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
        self.read_at(self.address(index), length)
    }

    /// Copies the string that an argument points to.
    pub fn text(&self, index: usize) -> io::Result<PathBuf> {
        let mut text = Vec::new();
        while text.len() < PATH_MAX {
            // Never across a page, since the next may be unmapped.
            let next = self.address(index).wrapping_add(text.len());
            let part = self.read_at(next, (PAGE - next % PAGE).min(256))?;
            let end = memchr::memchr(0, &part);
            text.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Ok(OsString::from_vec(text).into());
            }
        }
        Err(Errno::NAMETOOLONG.into())
    }

    pub fn write(&self, index: usize, bytes: &[u8]) -> io::Result<()> {
        let thread = nix::unistd::Pid::from_raw(self.thread.as_raw_pid());
        process_vm_writev(
            thread,
            &[IoSlice::new(bytes)],
            &[RemoteIoVec {
                base: self.address(index),
                len: bytes.len(),
            }],
        )?;
        Ok(())
    }

    /// The supervisor's way to one of the caller's descriptors, or to its working directory.
    pub fn descriptor_path(&self, number: c_int) -> PathBuf {
        lookup::descriptor_path(self.thread, number)
    }

    /// A handle on what `path` names for the caller, starting at its descriptor `start`; on that itself if `path` is
    /// empty. Whatever the spelling leads to, it is this handle that gets checked and used.
    pub fn resolve(&self, start: c_int, path: &Path, last_link: LastLink) -> io::Result<OwnedFd> {
        if path.as_os_str().is_empty() {
            return lookup::open_descriptor(self.thread, start);
        }
        lookup::resolve(self.thread, start, path, last_link)
    }

    /// As [`Self::resolve`], for the path that an argument points to, which may not be empty.
    pub fn resolve_argument(
        &self,
        start: c_int,
        index: usize,
        last_link: LastLink,
    ) -> io::Result<OwnedFd> {
        lookup::resolve(self.thread, start, &self.text(index)?, last_link)
    }

    /// Copies a descriptor into the caller, and gives its number there. The call still needs an answer.
    pub fn install(&self, descriptor: BorrowedFd, close_on_exec: bool) -> io::Result<c_int> {
        self.add_descriptor(descriptor, close_on_exec, 0, 0)
    }

    /// As [`Self::install`], under `number`, in the place of any descriptor that has it.
    pub fn replace(
        &self,
        number: c_int,
        descriptor: BorrowedFd,
        close_on_exec: bool,
    ) -> io::Result<c_int> {
        let set = u32::try_from(libc::SECCOMP_ADDFD_FLAG_SETFD).expect("it is one low bit");
        self.add_descriptor(descriptor, close_on_exec, set, number)
    }

    /// As [`Self::install`], and the call returns that number.
    pub fn install_and_answer(
        &self,
        descriptor: BorrowedFd,
        close_on_exec: bool,
    ) -> io::Result<c_int> {
        let send = u32::try_from(libc::SECCOMP_ADDFD_FLAG_SEND).expect("it is one low bit");
        self.add_descriptor(descriptor, close_on_exec, send, 0)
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
        install_descriptor(self.listener, &request)
    }

    pub fn answer(&self, reply: io::Result<Reply>) {
        let mut answer = seccomp_notif_resp {
            id: self.notification.id,
            val: 0,
            error: 0,
            flags: 0,
        };
        match reply {
            Ok(Reply::Done) => {}
            Ok(Reply::Value(value)) => answer.val = value,
            Ok(Reply::Continue) => {
                answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE
                    .try_into()
                    .expect("it is one low bit");
            }
            Ok(Reply::Descriptor {
                descriptor,
                close_on_exec,
            }) => {
                let installed = self.install(descriptor.as_fd(), close_on_exec);
                // While this copy is open for writing, the caller could not run the file, nor be rid of its locks.
                drop(descriptor);
                return self.answer(installed.map(|number| Reply::Value(number.into())));
            }
            Ok(Reply::Elsewhere) => return,
            Err(cause) => answer.error = -cause.raw_os_error().unwrap_or(libc::EINVAL),
        }
        // Answering fails only if the caller has been killed.
        let _ = answer_call(self.listener, &answer);
    }
}
