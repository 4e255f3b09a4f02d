use std::{
    fs,
    io::{self, Read, Write},
    ops::ControlFlow,
};

use acpack_format::{Pins, Profile, Store, Target};
use acpack_packer::{
    assemble::{
        Window,
        archive::{self, Member},
    },
    manifest::{Manifest, Text},
    npm::lockfile::Lockfile,
    transfer,
};

use super::format::stays_beneath;

/// A manifest, pins or an npm lock. What is taken survives being stored, and installs nothing outside the pack.
pub fn catalog(input: &[u8]) -> Option<()> {
    let text = Text::new("file".into(), input).ok()?;
    if let Ok(lockfile) = text.json::<Lockfile>() {
        let npm = toml::from_str("dependencies.a = '1.0.0'").unwrap();
        let installs = Target::ALL.into_iter().filter_map(|target| lockfile.installs(&npm, target).ok()).flatten();
        return installs.map(|install| assert!(stays_beneath(install.folder.as_str()))).reduce(|(), ()| ());
    }
    if let Ok(manifest) = Manifest::parse(&text) {
        for profile in Target::ALL.map(|target| manifest.profile(target)) {
            assert_eq!(serde_json::from_slice::<Profile>(&profile.to_json()).unwrap().digest(), profile.digest());
        }
        return Some(());
    }
    let pins: Pins = text.toml().ok()?;
    assert_eq!(toml::from_str::<Pins>(&toml::to_string(&pins).unwrap()).unwrap(), pins);
    pins.targets.first_key_value().map(drop)
}

/// An archive gives one pack that verifies and can be exported, or leaves nothing.
pub fn import(input: &[u8]) -> Option<()> {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path().into());
    let pack = transfer::read(input, &store).and_then(transfer::Received::publish).ok();
    assert_eq!(store.addresses().unwrap(), Vec::from_iter(pack.as_ref().map(|pack| pack.address)));
    assert_eq!(fs::read_dir(folder.path().join("tmp")).map_or(0, Iterator::count), 0);
    let (pack, mut exported) = (pack?, Vec::new());
    transfer::write_tar(&pack, &mut exported).unwrap();
    assert_eq!(transfer::read(&exported[..], &store).unwrap().address, pack.address);
    Some(())
}

/// A source's archive states no more than the limit, and names nothing outside the pack.
pub fn unpack(input: &[u8]) -> Option<()> {
    let (mut file, mut stated) = (tempfile::tempfile().unwrap(), 0);
    file.write_all(input).unwrap();
    let read = archive::read(Window::whole(&file).unwrap(), &mut |name, member| {
        assert!(archive::clean_path(name, 0)?.is_none_or(|path| stays_beneath(path.as_str())));
        if let Member::File { size, content, .. } = member {
            stated += size;
            assert!(stated <= archive::MAX_EXPANDED_BYTES);
            io::copy(&mut content.take(1 << 20), &mut io::sink())?;
        }
        // Passing over a large member is slow, and shows nothing new.
        Ok(if stated > 1 << 20 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    read.ok()
}
