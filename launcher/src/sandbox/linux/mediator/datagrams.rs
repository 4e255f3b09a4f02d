//! Datagram sockets, which can send to any address without a call that the supervisor sees.
//!
//! In a network namespace, UDP reaches nothing of the host's and works as usual. Without one, the agent gets UDP
//! sockets that cannot send: they still bind, receive and list the interfaces.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::{AsFd, OwnedFd},
};

use libc::c_int;
use rustix::{
    fs::OFlags,
    io::Errno,
    net::{self, AddressFamily, Shutdown, SocketFlags, SocketType},
};

use super::{
    call::{Call, Reply},
    descriptors::read_fdinfo,
    sockets::{blocking_flag, closes_on_exec, new_socket, protocol_name},
};

/// A sequenced-packet pair in place of a datagram pair: it keeps message boundaries, and reaches only its other end.
pub fn create_pair(call: &Call) -> io::Result<Reply> {
    let (one, other) = packet_pair(blocking_flag(call))?;
    let install = |end: OwnedFd| call.install(end.as_fd(), closes_on_exec(call));
    let numbers = [install(one)?, install(other)?];
    call.write(3, numbers.map(c_int::to_ne_bytes).as_flattened())?;
    Ok(Reply::Done)
}

fn packet_pair(flags: SocketFlags) -> io::Result<(OwnedFd, OwnedFd)> {
    let pair = net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
    Ok(pair)
}

/// Whether the call's first argument is a UDP socket.
pub fn is_udp(call: &Call) -> bool {
    protocol_name(&call.descriptor_path(call.int(0))).is_some_and(|name| name.starts_with("UDP"))
}

/// Answers a `socket` call with a UDP socket that cannot send.
pub fn create_mute(call: &Call, family: AddressFamily) -> io::Result<Reply> {
    let any: IpAddr = if family == AddressFamily::INET6 {
        Ipv6Addr::UNSPECIFIED.into()
    } else {
        Ipv4Addr::UNSPECIFIED.into()
    };
    Ok(Reply::Descriptor {
        descriptor: mute_socket(SocketAddr::new(any, 0), blocking_flag(call))?,
        close_on_exec: closes_on_exec(call),
    })
}

/// Answers a `bind` by putting a new socket, which is bound to `address`, in the place of the agent's.
pub fn bind_mute(call: &Call, address: SocketAddr) -> io::Result<Reply> {
    let flags = DescriptorFlags::of_first_argument(call)?;
    flags.replace(call, &mute_socket(address, flags.blocking)?)
}

/// `IPV6_V6ONLY`, which Java sets on every socket. It makes no difference to one that cannot send.
pub fn choose_families(call: &Call) -> Reply {
    if is_udp(call) {
        Reply::Done
    } else {
        Reply::Continue
    }
}

/// It is bound before the agent has it. With SO_REUSEADDR, the agent could otherwise bind it to the port of a service
/// of the host, and take that service's datagrams.
fn mute_socket(address: SocketAddr, flags: SocketFlags) -> io::Result<OwnedFd> {
    let family = if address.is_ipv6() {
        AddressFamily::INET6
    } else {
        AddressFamily::INET
    };
    let socket = new_socket(family, SocketType::DGRAM, flags)?;
    // On a socket that is not connected this reports an error, but holds: every send then fails with EPIPE.
    match net::shutdown(&socket, Shutdown::Write) {
        Ok(()) | Err(Errno::NOTCONN) => {}
        Err(cause) => return Err(cause.into()),
    }
    net::bind(&socket, &address)?;
    Ok(socket)
}

/// Answers a `connect` by putting one end of a pair in the place of the agent's socket. `serve` gets the other end.
pub fn connect_to_pair(call: &Call, serve: impl FnOnce(OwnedFd)) -> io::Result<Reply> {
    let flags = DescriptorFlags::of_first_argument(call)?;
    let (agents_end, other_end) = packet_pair(flags.blocking)?;
    serve(other_end);
    flags.replace(call, &agents_end)
}

/// What a socket takes over from the one that it replaces.
#[derive(Clone, Copy)]
struct DescriptorFlags {
    blocking: SocketFlags,
    close_on_exec: bool,
}

impl DescriptorFlags {
    fn of_first_argument(call: &Call) -> io::Result<Self> {
        let info = read_fdinfo(&call.descriptor_path(call.int(0))).ok_or(Errno::BADF)?;
        let field = info.lines().find_map(|line| line.strip_prefix("flags:"));
        let bits = field.and_then(|octal| u32::from_str_radix(octal.trim(), 8).ok());
        let flags = OFlags::from_bits_retain(bits.ok_or(Errno::BADF)?);
        let mut blocking = SocketFlags::empty();
        blocking.set(SocketFlags::NONBLOCK, flags.contains(OFlags::NONBLOCK));
        Ok(Self {
            blocking,
            close_on_exec: flags.contains(OFlags::CLOEXEC),
        })
    }

    fn replace(self, call: &Call, socket: &OwnedFd) -> io::Result<Reply> {
        call.replace(call.int(0), socket.as_fd(), self.close_on_exec)?;
        Ok(Reply::Done)
    }
}
