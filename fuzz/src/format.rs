use std::{
    collections::BTreeSet,
    net::IpAddr,
    path::{Component, Path},
};

use acpack_format::{
    Closure, Digest, Name, PackPath,
    host::{HostPattern, Scope, normal_host},
    printable,
    template::{Folders, Template},
};
use acpack_launcher::policy::network::Endpoint;
use acpack_packer::{
    assemble::archive::clean_path,
    fetch::Integrity,
    package_id::{PackageId, package_folder},
    registry::Reference,
};

use super::round_trip;

/// A closure has one encoding, is a tree, and has no link that leads out.
pub fn closure(input: &[u8]) -> Option<()> {
    let closure = Closure::from_json(input).ok()?;
    assert_eq!(
        Closure::from_json(&closure.to_json()).as_ref(),
        Ok(&closure)
    );
    assert_eq!(
        Closure::new(closure.entries().iter().rev().cloned().collect()).as_ref(),
        Ok(&closure)
    );
    let paths: BTreeSet<&Path> = closure
        .entries()
        .iter()
        .map(|entry| entry.path().as_ref())
        .collect();
    assert_eq!(paths.len(), closure.entries().len());
    assert!(
        paths
            .iter()
            .flat_map(|path| path.ancestors().skip(1))
            .all(|folder| !paths.contains(folder))
    );
    assert!(
        closure
            .entries()
            .iter()
            .all(|entry| closure.get(entry.path().as_str()) == Some(entry))
    );
    for link in closure.links() {
        let reached = closure.resolve(&link.path).unwrap();
        assert!(stays_beneath(&reached));
        assert!(
            closure
                .links()
                .all(|link| !Path::new(&reached).starts_with(&link.path))
        );
    }
    Some(())
}

pub(super) fn stays_beneath(path: &str) -> bool {
    Path::new(path)
        .components()
        .all(|name| matches!(name, Component::Normal(_)))
}

/// Each line as a path, an archive member's name, a provider's name, an npm package and a template.
pub fn paths(input: &[u8]) -> Option<()> {
    let mut paths = Vec::new();
    for line in str::from_utf8(input).ok()?.split('\n') {
        if let Some(path) = round_trip::<PackPath>(line) {
            let names: Vec<_> = Path::new(line)
                .iter()
                .map(|name| name.to_str().unwrap())
                .collect();
            assert!(stays_beneath(line) && names.join("/") == line);
            assert_eq!(clean_path(line, 0).unwrap().as_ref(), Some(&path));
            paths.push(path);
        }
        for strip in 0..3 {
            if let Ok(Some(path)) = clean_path(line, strip) {
                assert!(stays_beneath(path.as_str()));
            }
        }
        if let Some(name) = round_trip::<Name>(line) {
            assert!(stays_beneath(name.as_str()) && !line.contains('/'));
        }
        if let Some(id) = round_trip::<PackageId>(line) {
            assert!(stays_beneath(&id.name) && !id.version.contains('/'));
        }
        if let Some(folder) = package_folder(line) {
            assert!(line.starts_with(&format!("{folder}/")));
        }
        assert!(!printable(line).contains(char::is_control));
        if let Some(template) = round_trip::<Template>(line) {
            // A folder's own name is never expanded in its turn.
            let expand = |name| {
                let folder = Path::new(name);
                template.expand(Folders {
                    root: folder,
                    home: folder,
                    tmp: folder,
                    workspace: folder,
                })
            };
            assert_eq!(
                expand("\0").to_str().unwrap().replace('\0', "${HOME}"),
                expand("${HOME}").to_str().unwrap()
            );
        }
    }
    paths.sort();
    assert!(paths.is_sorted_by_key(|path| path.as_str().encode_utf16().collect::<Vec<_>>()));
    paths.first().map(drop)
}

/// Each line as a host, a pattern, a scope, an endpoint, an image's reference and a digest.
pub fn hosts(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    let lines = || text.lines().take(16);
    let hosts: Vec<_> = lines().filter_map(|line| normal_host(line).ok()).collect();
    assert!(
        hosts
            .iter()
            .all(|host| normal_host(&host.to_uppercase()).as_ref() == Ok(host))
    );
    for line in lines() {
        round_trip::<Scope>(line);
        round_trip::<Endpoint>(line);
        round_trip::<Digest>(line);
        round_trip::<Integrity>(line);
        assert!(
            round_trip::<Reference>(line)
                .is_none_or(|reference| stays_beneath(&reference.repository))
        );
        let Some(pattern) = round_trip::<HostPattern>(line) else {
            continue;
        };
        let own: Vec<_> = pattern.host.split('.').collect();
        for host in &hosts {
            let labels: Vec<_> = host.split('.').collect();
            let is_beneath = labels.len() > own.len()
                && labels.ends_with(&own)
                && host.parse::<IpAddr>().is_err();
            let covered = if pattern.wildcard {
                is_beneath
            } else {
                labels == own
            };
            for port in [22, 80, 443, 8443] {
                let open = match pattern.port {
                    Some(own) => port == own,
                    None => [80, 443].contains(&port),
                };
                assert_eq!(
                    pattern.matches(host, port),
                    covered && open,
                    "{pattern} and {host}:{port}"
                );
            }
        }
    }
    hosts.first().map(drop)
}
