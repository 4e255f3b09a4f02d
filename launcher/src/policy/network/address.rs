//! Which addresses a host name may lead to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Public,
    /// Reached only by a host that the caller named exactly.
    Private,
    /// This machine, its link, a cloud's metadata service, or no single host at all. Never reached.
    Local,
}

pub fn classify(address: IpAddr) -> Class {
    match address {
        IpAddr::V4(address) => classify_v4(address),
        IpAddr::V6(address) => classify_v6(address),
    }
}

fn classify_v4(address: Ipv4Addr) -> Class {
    match address.octets() {
        [0 | 127 | 224.., ..] | [169, 254, ..] => Class::Local,
        // The metadata services that are not link-local: Alibaba's, Azure's and Oracle's.
        [100, 100, 100, 200] | [168, 63, 129, 16] | [192, 0, 0, _] => Class::Local,
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Class::Private,
        _ => Class::Public,
    }
}

fn classify_v6(address: Ipv6Addr) -> Class {
    let embedded =
        |high: u16, low: u16| classify_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => embedded(high, low),
        // The metadata services of AWS and Google.
        [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => Class::Local,
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] | [0x64, 0xff9b, 1, ..] => Class::Private,
        [0x2000..=0x3fff, ..] => Class::Public,
        _ => Class::Local,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_address_has_its_class() {
        let local = "0.0.0.0 127.0.0.1 127.9.9.9 169.254.169.254 100.100.100.200 168.63.129.16 224.0.0.1 \
            255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 64:ff9b::a9fe:a9fe 2002:7f00:1:: fe80::1 ff02::1 \
            fd00:ec2::254";
        let private = "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1";
        let public =
            "203.0.113.1 172.15.255.255 172.32.0.0 100.128.0.1 2001:db8::1 64:ff9b::cb00:7101";
        for (class, addresses) in [
            (Class::Local, local),
            (Class::Private, private),
            (Class::Public, public),
        ] {
            for address in addresses.split_whitespace() {
                assert_eq!(classify(address.parse().unwrap()), class, "{address}");
            }
        }
    }
}
