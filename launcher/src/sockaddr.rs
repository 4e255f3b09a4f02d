//! A `struct sockaddr` as Linux lays it out, and the spellings of an Internet address.

use std::{
    ffi::OsStr,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

use libc::{AF_INET, AF_INET6, AF_UNIX, AF_UNSPEC, c_int};

pub enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    Abstract(Vec<u8>),
    /// Connecting to this undoes a connection.
    Unspecified,
    Other,
}

impl Address {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let internet = |ip: IpAddr| {
            let port = u16::from_be_bytes(*rest.first_chunk()?);
            Some(Self::Internet(SocketAddr::new(ip, port)))
        };
        match (c_int::from(u16::from_ne_bytes(*family)), rest) {
            (AF_INET, _) => internet((*rest.get(2..)?.first_chunk::<4>()?).into()),
            (AF_INET6, _) => internet((*rest.get(6..)?.first_chunk::<16>()?).into()),
            (AF_UNIX, [0, name @ ..]) => Some(Self::Abstract(name.into())),
            (AF_UNIX, [_, ..]) => {
                let path = rest.split(|&byte| byte == 0).next()?;
                Some(Self::Path(OsStr::from_bytes(path).into()))
            }
            (AF_UNSPEC, _) => Some(Self::Unspecified),
            _ => None,
        }
    }
}

/// The one spelling of a destination. Connecting to "any address" means loopback.
pub fn canonical_destination(written: SocketAddr) -> SocketAddr {
    let ip = match written.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, written.port())
}

/// `address`, spelled for the kind of socket that `written` was meant for.
pub fn in_family_of(written: SocketAddr, address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) if written.is_ipv6() => (ip.to_ipv6_mapped(), address.port()).into(),
        _ => address,
    }
}
