use std::{
    fs,
    io::{self, Read, Write},
    ops::ControlFlow,
    path::Path,
};

use acpack_format::{
    Pins, Profile, Store, Target,
    template::{Folders, Template},
};
use acpack_packer::{
    add::{
        agent_json::Agent,
        draft::{Draft, Start},
        interpreter,
        start::Wanted,
    },
    assemble::{
        Window,
        archive::{self, Member},
        budget::MAX_EXPANDED_BYTES,
        platform::{check_startable, native_targets},
    },
    fetch::npmrc::Settings,
    manifest::{Edit, Manifest},
    npm::lockfile::Lockfile,
    registry::login::{Config, Login},
    text_file::Text,
    transfer,
    upgrade::{document::saved_like, upstream::changes_around},
};
use serde_json::Value;

use super::format::stays_beneath;

/// A manifest, pins or an npm lock. What is taken survives being stored, and installs nothing outside the pack.
pub fn catalog(input: &[u8]) -> Option<()> {
    let text = Text::new("file".into(), input).ok()?;
    if let Ok(lockfile) = text.json::<Lockfile>() {
        let npm = toml::from_str("dependencies.a = '1.0.0'").unwrap();
        let mut installs = Vec::new();
        for target in Target::ALL {
            installs.extend(lockfile.installs(&npm, target).unwrap_or_default());
        }
        for install in &installs {
            assert!(stays_beneath(install.folder.as_str()));
        }
        return installs.first().map(drop);
    }
    if let Ok(manifest) = Manifest::parse(&text) {
        for profile in Target::ALL.map(|target| manifest.profile(target)) {
            assert_eq!(
                serde_json::from_slice::<Profile>(&profile.to_json())
                    .unwrap()
                    .digest(),
                profile.digest()
            );
        }
        return Some(());
    }
    let pins: Pins = text.toml().ok()?;
    assert_eq!(
        toml::from_str::<Pins>(&toml::to_string(&pins).unwrap()).unwrap(),
        pins
    );
    pins.targets.first_key_value().map(drop)
}

/// An archive gives one pack that verifies and can be exported, or leaves nothing.
pub fn import(input: &[u8]) -> Option<()> {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path().into());
    let pack = transfer::read(input, &store)
        .and_then(transfer::Received::publish)
        .ok();
    let expected = match &pack {
        Some(pack) => vec![pack.address],
        None => Vec::new(),
    };
    assert_eq!(store.addresses().unwrap(), expected);
    assert_eq!(
        fs::read_dir(folder.path().join("tmp")).map_or(0, Iterator::count),
        0
    );
    let pack = pack?;
    let mut exported = Vec::new();
    transfer::write_tar(&pack, &mut exported).unwrap();
    assert_eq!(
        transfer::read(&exported[..], &store).unwrap().address,
        pack.address
    );
    Some(())
}

/// A source's archive states no more than the limit, and names nothing outside the pack.
pub fn unpack(input: &[u8]) -> Option<()> {
    let mut file = tempfile::tempfile().unwrap();
    let mut stated = 0;
    file.write_all(input).unwrap();
    let read = archive::read(Window::whole(&file).unwrap(), &mut |name, member| {
        assert!(archive::clean_path(name, 0)?.is_none_or(|path| stays_beneath(path.as_str())));
        if let Member::File { size, content, .. } = member {
            stated += size;
            assert!(stated <= MAX_EXPANDED_BYTES);
            io::copy(&mut content.take(1 << 20), &mut io::sink())?;
        }
        // Passing over a large member is slow, and shows nothing new.
        Ok(if stated > 1 << 20 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    });
    read.ok()
}

/// What an `agent.json` says reaches the agent letter for letter, and adds nothing else to its manifest.
pub fn agent_json(input: &[u8]) -> Option<()> {
    let Agent {
        version,
        distribution,
    } = Text::new("agent.json".into(), input).ok()?.json().ok()?;
    let mut starts = Vec::new();
    for binary in distribution.binary.values() {
        starts.push((&binary.options, Some(binary.cmd.as_str())));
    }
    if let Some(npx) = &distribution.npx {
        starts.push((&npx.options, None));
    }
    for (options, command) in starts {
        let wanted = options.wanted(command, &Wanted::default());
        let start = Start {
            command: wanted.path().ok()?,
            args: wanted.args,
            env: wanted.env,
        };
        let draft = Draft {
            version: version.clone(),
            start,
            ..Draft::default()
        };
        let text = Text::new("draft".into(), draft.to_toml().as_bytes()).unwrap();
        let manifest = Manifest::parse(&text).ok()?;
        let profile = manifest.profile(Target::LinuxX64);
        let folder = Path::new("/folder");
        let folders = Folders {
            root: folder,
            home: folder,
            tmp: folder,
            workspace: folder,
        };
        let expand = |template: &Template| template.expand(folders).into_string().unwrap();
        assert_eq!(
            Vec::from_iter(profile.args.iter().map(expand)),
            options.args.clone().unwrap_or_default()
        );
        let variables = profile
            .env
            .iter()
            .map(|(name, value)| (name.clone(), expand(value)));
        assert!(variables.eq(options.env.clone().unwrap_or_default()));
        assert!(
            profile.hosts.is_empty() && profile.credentials.is_empty() && manifest.npm.is_none()
        );
    }
    Some(())
}

/// Docker's `config.json` gives a registry no login but one stored for that repository, and no message repeats one.
pub fn docker_login(input: &[u8]) -> Option<()> {
    const SECRET: &str = "hunter2";
    let text = str::from_utf8(input).ok()?;
    let assert_no_secret = |error: &_| assert!(!format!("{error:#}").contains(SECRET));
    let config = Config::parse(text).inspect_err(assert_no_secret).ok()?;
    // Any other member could name a helper, which would be run.
    let json = serde_json::from_str::<Value>(text).ok()?;
    let auths = json
        .as_object()
        .filter(|members| members.len() == 1)?
        .get("auths")?
        .as_object()?;
    let is_own = |key: &str| {
        let key = key.trim().to_lowercase();
        key.contains("a.test") && key != "a.test/other"
    };
    let mut own = auths
        .iter()
        .filter(|(key, _)| is_own(key))
        .map(|(_, stored)| stored);
    match config
        .login("a.test", "team/pi")
        .inspect_err(assert_no_secret)
        .ok()?
    {
        Login::Anonymous => return None,
        Login::Basic(header) => assert!(own.next().is_some() && !header.contains(char::is_control)),
        Login::Bearer(token) => {
            assert!(own.any(|stored| stored.is_array() || stored["registrytoken"] == token))
        }
        Login::Identity(token) => {
            assert!(own.any(|stored| stored.is_array() || stored["identitytoken"] == token))
        }
    }
    Some(())
}

/// A project's `.npmrc` passes on nothing but registries, and no message repeats a token of the user's.
pub fn npmrc(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    let settings = Settings::new(text, text).ok()?;
    assert!(!settings.project.contains(['$', '\\']));
    for line in settings
        .project
        .split(['\r', '\n'])
        .filter(|line| !line.is_empty())
    {
        assert!(
            line.ends_with('"') && line.matches('"').count() == 2,
            "{line}"
        );
        assert!(
            ["@", "/", "registry=", "scope="]
                .iter()
                .any(|start| line.starts_with(start)),
            "{line}"
        );
    }
    settings
        .proxy()
        .inspect_err(|error| assert!(!format!("{error:#}").contains("hunter2")))
        .ok()?;
    settings.registries().ok().map(drop)
}

/// A file can start on a target only as a script or as that target's own kind of executable.
pub fn executables(head: &[u8]) -> Option<()> {
    for target in Target::ALL {
        if check_startable(head, target).is_err() {
            continue;
        }
        let kinds: &[&[u8]] = match target {
            Target::LinuxArm64 | Target::LinuxX64 => &[b"#!", b"\x7fELF"],
            Target::DarwinArm64 | Target::DarwinX64 => &[b"#!", b"\xcf\xfa", b"\xca\xfe"],
        };
        assert!(kinds.iter().any(|magic| head.starts_with(magic)));
    }
    native_targets(head)?.first().map(drop)
}

/// A file, a form feed, and its next version. Their diff is short and never silent, and saving loses no line.
pub fn upgrade(input: &[u8]) -> Option<()> {
    let (old, new) = str::from_utf8(input).ok()?.split_once('\x0c')?;
    let edit = Edit {
        find: old.lines().next()?.to_owned(),
        replace: String::new(),
    };
    let diff = changes_around(old, new, &[edit]);
    assert_eq!(diff.is_empty(), old == new);
    assert!(diff.len() <= 202);

    let content = |text: &str| Text::new("file".into(), text.as_bytes()).unwrap().content;
    let old_content = content(old);
    let new_content = content(new);
    // TOML allows no lone carriage return.
    if old_content.contains('\r') || new_content.contains('\r') {
        return None;
    }
    assert_eq!(saved_like(&old_content, old), old);
    let saved = content(&saved_like(&new_content, old));
    assert_eq!(
        saved.trim_end_matches('\n'),
        new_content.trim_end_matches('\n')
    );
    Some(())
}

/// A script is taken only if the interpreter that a kernel would start lies in the system's folders, and so does a
/// path that is `env`'s only argument. A refusal is one line.
pub fn interpreter(head: &[u8]) -> Option<()> {
    let command = "bin/agent".parse().unwrap();
    interpreter::check(&command, head)
        .inspect_err(|error| assert!(!error.to_string().contains(char::is_control)))
        .ok()?;

    // A kernel ends the line at a line feed or a NUL, and takes only spaces and tabs for blanks.
    let line = head
        .strip_prefix(b"#!")?
        .split(|byte| b"\n\0".contains(byte))
        .next()?;
    let line = String::from_utf8_lossy(line);
    let words: Vec<&str> = line
        .split([' ', '\t'])
        .filter(|word| !word.is_empty())
        .collect();
    assert!(is_of_the_system(words[0]), "{words:?}");
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/.".contains(letter);
    if let ["/usr/bin/env", program] = words[..]
        && program.contains('/')
        && program.chars().all(is_plain)
    {
        assert!(is_of_the_system(program), "{words:?}");
    }
    Some(())
}

fn is_of_the_system(path: &str) -> bool {
    let names: Vec<&str> = path
        .split('/')
        .filter(|name| !["", "."].contains(name))
        .collect();
    let is_beneath = matches!(
        names[..],
        ["bin" | "sbin" | "usr", ..] | ["nix" | "gnu", "store", ..]
    );
    path.starts_with('/') && is_beneath && !names.contains(&"..")
}
