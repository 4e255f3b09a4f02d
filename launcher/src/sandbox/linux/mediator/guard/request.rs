//! Copying a call that may change a folder's entries out of the agent.

use std::{io, path::PathBuf};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, c_int};
use rustix::{
    fs::{FileType, Mode, OFlags, RenameFlags},
    io::Errno,
};

use crate::sandbox::linux::{
    calls,
    mediator::{call::Call, lookup::LastLink},
};

/// A path as the caller wrote it. A relative one begins at the caller's descriptor `start`.
pub struct CallersPath {
    pub start: c_int,
    pub path: PathBuf,
}

pub enum Request {
    Open {
        path: CallersPath,
        flags: OFlags,
        mode: Mode,
    },
    Create {
        path: CallersPath,
        node: Node,
    },
    Remove {
        path: CallersPath,
        is_folder: bool,
    },
    Link {
        source: LinkSource,
        to: CallersPath,
    },
    Rename {
        from: CallersPath,
        to: CallersPath,
        flags: RenameFlags,
    },
}

/// What a call other than `open` creates.
pub enum Node {
    Folder { mode: Mode },
    Link { target: PathBuf },
    Other { file_type: FileType, mode: Mode },
}

pub enum LinkSource {
    Path(CallersPath, LastLink),
    Descriptor(c_int),
}

/// An error means that the call is malformed, which the kernel can tell the agent itself.
pub fn copy(call: &Call) -> io::Result<Request> {
    let path = |index| {
        Ok::<_, io::Error>(CallersPath {
            start: AT_FDCWD,
            path: call.text(index)?,
        })
    };
    // A folder's descriptor, and then a path.
    let path_at = |index| {
        Ok::<_, io::Error>(CallersPath {
            start: call.int(index),
            path: call.text(index + 1)?,
        })
    };
    let bits = |index| call.int(index).cast_unsigned();
    let mode = |index| Mode::from_bits_truncate(bits(index));
    let flags = |index| OFlags::from_bits_retain(bits(index));
    let other = |index| Node::Other {
        file_type: node_type(bits(index)),
        mode: mode(index),
    };
    let create = |path, node| Request::Create { path, node };
    let rename = |from, to, flags| Request::Rename {
        from,
        to,
        flags: RenameFlags::from_bits_retain(flags),
    };

    Ok(match call.number() {
        calls::SYS_open => Request::Open {
            path: path(0)?,
            flags: flags(1),
            mode: mode(2),
        },
        libc::SYS_openat => Request::Open {
            path: path_at(0)?,
            flags: flags(2),
            mode: mode(3),
        },
        calls::SYS_creat => {
            let flags = OFlags::CREATE | OFlags::WRONLY | OFlags::TRUNC;
            Request::Open {
                path: path(0)?,
                flags,
                mode: mode(1),
            }
        }
        calls::SYS_mkdir => create(path(0)?, Node::Folder { mode: mode(1) }),
        libc::SYS_mkdirat => create(path_at(0)?, Node::Folder { mode: mode(2) }),
        calls::SYS_mknod => create(path(0)?, other(1)),
        libc::SYS_mknodat => create(path_at(0)?, other(2)),
        calls::SYS_symlink => create(
            path(1)?,
            Node::Link {
                target: call.text(0)?,
            },
        ),
        libc::SYS_symlinkat => create(
            path_at(1)?,
            Node::Link {
                target: call.text(0)?,
            },
        ),
        calls::SYS_unlink => Request::Remove {
            path: path(0)?,
            is_folder: false,
        },
        calls::SYS_rmdir => Request::Remove {
            path: path(0)?,
            is_folder: true,
        },
        libc::SYS_unlinkat if call.int(2) & !AT_REMOVEDIR == 0 => Request::Remove {
            path: path_at(0)?,
            is_folder: call.int(2) == AT_REMOVEDIR,
        },
        calls::SYS_link => Request::Link {
            source: link_source(path(0)?, 0),
            to: path(1)?,
        },
        libc::SYS_linkat if call.int(4) & !(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) == 0 => {
            Request::Link {
                source: link_source(path_at(0)?, call.int(4)),
                to: path_at(2)?,
            }
        }
        calls::SYS_rename => rename(path(0)?, path(1)?, 0),
        calls::SYS_renameat => rename(path_at(0)?, path_at(2)?, 0),
        libc::SYS_renameat2 => rename(path_at(0)?, path_at(2)?, bits(4)),
        _ => return Err(Errno::INVAL.into()),
    })
}

/// `mknod` takes no type for a regular file.
fn node_type(mode: u32) -> FileType {
    if mode & libc::S_IFMT == 0 {
        FileType::RegularFile
    } else {
        FileType::from_raw_mode(mode)
    }
}

fn link_source(path: CallersPath, flags: c_int) -> LinkSource {
    if flags & AT_EMPTY_PATH != 0 && path.path.as_os_str().is_empty() {
        LinkSource::Descriptor(path.start)
    } else if flags & AT_SYMLINK_FOLLOW != 0 {
        LinkSource::Path(path, LastLink::Follow)
    } else {
        LinkSource::Path(path, LastLink::NoFollow)
    }
}
