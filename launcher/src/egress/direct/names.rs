//! The made-up address of each name that the agent asks about, and the way back from an address to its names.

use std::{
    collections::HashMap,
    fs,
    net::{IpAddr, Ipv4Addr},
    sync::Mutex,
};

use acpack_format::host::normal_host;

/// The start of 198.18.0.0/15, which is reserved for tests and leads nowhere.
const FIRST_ADDRESS: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
const MAX_NAMES: u32 = 65_000;

#[derive(Default)]
pub struct Names(Mutex<Table>);

#[derive(Default)]
struct Table {
    addresses: HashMap<String, Ipv4Addr>,
    names: HashMap<Ipv4Addr, String>,
}

impl Names {
    /// Nothing is looked up, so a name cannot carry data out. Gives `None` for what is no host, or past the limit.
    pub fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let name = normal_host(name).ok()?;
        if name.ends_with(".arpa") {
            return None;
        }
        if is_this_machine(&name) {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let mut table = self.0.lock().expect("no holder panics");
        if let Some(&address) = table.addresses.get(&name) {
            return Some(address);
        }
        let count = u32::try_from(table.names.len()).ok()?;
        if count == MAX_NAMES {
            return None;
        }
        let address = Ipv4Addr::from_bits(FIRST_ADDRESS + count);
        table.addresses.insert(name.clone(), address);
        table.names.insert(address, name);
        Some(address)
    }

    /// Each host that a program may have meant by `address`. There is at least one.
    pub fn hosts_at(&self, address: IpAddr) -> Vec<String> {
        if let IpAddr::V4(address) = address
            && let Some(name) = self.0.lock().expect("no holder panics").names.get(&address)
        {
            return vec![name.clone()];
        }
        let file = fs::read("/etc/hosts").unwrap_or_default();
        let mut hosts = names_in_hosts_file(&String::from_utf8_lossy(&file), address);
        hosts.push(address.to_string());
        hosts
    }
}

/// Servers look up the machine's own name in order to listen on it.
fn is_this_machine(name: &str) -> bool {
    let is_own_name = nix::unistd::gethostname().is_ok_and(|own| own.eq_ignore_ascii_case(name));
    is_own_name || name == "localhost" || name.ends_with(".localhost")
}

fn names_in_hosts_file(file: &str, address: IpAddr) -> Vec<String> {
    let mut names = Vec::new();
    for line in file.lines() {
        let entry = line.split('#').next().unwrap_or_default();
        let mut words = entry.split_whitespace();
        let listed = words.next().and_then(|word| word.parse::<IpAddr>().ok());
        if listed.is_some_and(|listed| listed.to_canonical() == address) {
            names.extend(words.filter_map(|name| normal_host(name).ok()));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hosts_file_is_read_as_users_write_it() {
        let file =
            "# 10.0.0.1 old\r\n 10.0.0.1\tDB.test. db # gone\r\n10.0.0.10 other\n10.0.0.1 last";
        let names = names_in_hosts_file(file, "10.0.0.1".parse().unwrap());
        assert_eq!(names, ["db.test", "db", "last"]);
    }

    #[test]
    fn a_name_keeps_its_address_when_the_table_is_full() {
        let names = Names::default();
        let first = names.address_of("First.test.").unwrap();
        for number in 1..MAX_NAMES {
            names.address_of(&format!("{number}.test")).unwrap();
        }
        assert_eq!(names.address_of("one-more.test"), None);
        assert_eq!(names.address_of("first.test"), Some(first));
        assert_eq!(names.hosts_at(first.into()), ["first.test"]);
    }
}
