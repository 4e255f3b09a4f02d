use std::{
    mem::offset_of,
    net::{IpAddr, SocketAddr},
    os::unix::ffi::OsStrExt,
};

use acpack_launcher::sockaddr::{Address, canonical_destination, in_family_of};
use libc::{AF_INET, AF_INET6, AF_UNIX, AF_UNSPEC, sockaddr_in, sockaddr_in6, sockaddr_un};

/// An address is what the C library's structures have at their fields' places, and a whole one is never passed over.
pub fn socket_address(input: &[u8]) -> Option<()> {
    let address = Address::parse(input);
    let Some(family) = input.first_chunk() else {
        assert!(address.is_none());
        return None;
    };
    let family = i32::from(u16::from_ne_bytes(*family));
    let name = &input[offset_of!(sockaddr_un, sun_path)..];
    let Some(address) = address else {
        match family {
            AF_INET => assert!(input.len() < size_of::<sockaddr_in>()),
            AF_INET6 => assert!(input.len() < offset_of!(sockaddr_in6, sin6_scope_id)),
            AF_UNIX => assert!(name.is_empty()),
            _ => assert_ne!(family, AF_UNSPEC),
        }
        return None;
    };
    match address {
        Address::Internet(written) => {
            check_fields(written, family, input);
            check_spellings(written);
        }
        Address::Path(path) => {
            let path = path.as_os_str().as_bytes();
            assert!(family == AF_UNIX && !path.is_empty() && !path.contains(&0));
            assert!(matches!(name.strip_prefix(path), Some([] | [0, ..])));
        }
        Address::Abstract(rest) => {
            assert_eq!(family, AF_UNIX);
            assert_eq!(name.split_first(), Some((&0, &rest[..])));
        }
        Address::Unspecified => assert_eq!(family, AF_UNSPEC),
        Address::Other => panic!("an address that was read has a kind"),
    }
    Some(())
}

fn check_fields(address: SocketAddr, family: i32, bytes: &[u8]) {
    let has = |offset: usize, field: &[u8]| bytes[offset..].starts_with(field);
    let port = address.port().to_be_bytes();
    match address.ip() {
        IpAddr::V4(ip) => {
            assert_eq!(family, AF_INET);
            assert!(has(offset_of!(sockaddr_in, sin_port), &port));
            assert!(has(offset_of!(sockaddr_in, sin_addr), &ip.octets()));
        }
        IpAddr::V6(ip) => {
            assert_eq!(family, AF_INET6);
            assert!(has(offset_of!(sockaddr_in6, sin6_port), &port));
            assert!(has(offset_of!(sockaddr_in6, sin6_addr), &ip.octets()));
        }
    }
}

/// The address that is connected to suits the socket, and means the destination that was judged.
fn check_spellings(written: SocketAddr) {
    let judged = canonical_destination(written);
    assert!(!judged.ip().is_unspecified());
    assert_eq!(judged.port(), written.port());
    let connected = in_family_of(written, judged);
    assert_eq!(connected.is_ipv6(), written.is_ipv6());
    assert_eq!(canonical_destination(connected), judged);
}
