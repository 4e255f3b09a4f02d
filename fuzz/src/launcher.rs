use std::{
    io::{Seek, Write},
    path::Path,
};

use acpack_format::session::Record;
use acpack_launcher::{
    cli::{Cli, SettingsFile},
    credentials::bind,
    instructions_section::{section, without_section},
    policy::{Limit, Limits, ProtectPatterns, SessionId, network::Declarations},
};
use clap::Parser;
use serde_json::json;

use super::{format::stays_beneath, round_trip};

/// Only declared names bind, and neither a refusal nor a placeholder repeats a value.
pub fn credentials(input: &[u8]) -> Option<()> {
    const SECRET: &str = "hunter2";
    let key = json!({ "header": "authorization", "hosts": ["a.test"], "prefixes": ["sk-"] });
    let profile =
        serde_json::from_value(json!({ "command": "agent", "credentials": { "KEY": key } }))
            .unwrap();
    let mut object = tempfile::tempfile().unwrap();
    object
        .write_all(input)
        .and_then(|()| object.rewind())
        .unwrap();
    let declarations = Declarations::new(&profile, &[]).unwrap();
    let bound = bind(&declarations, &[], Some(object), true);
    let bound = bound
        .inspect_err(|refusal| assert!(!refusal.message.contains(SECRET), "{refusal:?}"))
        .ok()?;
    assert!(
        matches!(&bound.bound[..], [one] if one.name.as_str() == "KEY" && !one.placeholder.contains(SECRET))
    );
    Some(())
}

/// A session's id, a line feed and its record. The id names one folder, and the record shows as one line.
pub fn session(input: &[u8]) -> Option<()> {
    let (id, record) = str::from_utf8(input).ok()?.split_once('\n')?;
    if let Some(home) =
        round_trip::<SessionId>(id).map(|id| Path::new("sessions").join(id.as_str()).join("home"))
    {
        assert!(stays_beneath(home.to_str().unwrap()) && home.iter().count() == 3);
    }
    let record: Record = serde_json::from_str(record).ok()?;
    assert_eq!(
        serde_json::from_value::<Record>(json!(record)).unwrap(),
        record
    );
    assert!(!record.to_string().contains(char::is_control));
    Some(())
}

/// The command line takes each value that a file may hold, as one option. A mistake is one line that names the file.
pub fn settings(input: &[u8]) -> Option<()> {
    let file = SettingsFile::parse("settings.toml", input, Some(Path::new("/home/me")))
        .inspect_err(|refusal| {
            assert!(refusal.message.starts_with("settings.toml"), "{refusal:?}");
            assert!(!refusal.message.contains(char::is_control), "{refusal:?}");
        })
        .ok()?;
    for argument in file.arguments() {
        let words = ["launcher".into(), "run".into(), "pi".into(), argument];
        Cli::try_parse_from(words).unwrap();
    }
    Some(())
}

/// Three lines: a size, a value of `--credential`, and a pattern of `--protect`.
pub fn options(input: &[u8]) -> Option<()> {
    const SECRET: &str = "hunter2";
    let mut lines = str::from_utf8(input).ok()?.lines();
    if let Ok(size) = lines.next()?.parse() {
        let limits = Limits::new(Some(size), None, None, None);
        assert!(limits.allowed(Limit::Memory) >= Some(1 << 20));
    }

    let option = lines.next()?;
    let profile = serde_json::from_value(json!({ "command": "agent" })).unwrap();
    if let Err(refusal) = Declarations::new(&profile, &[option.to_owned()]) {
        let is_named_so = option
            .split_once('=')
            .is_some_and(|(name, _)| name.contains(SECRET));
        assert!(
            is_named_so || !refusal.message.contains(SECRET),
            "{refusal:?}"
        );
    }

    // A pattern without a wildcard protects the path that it spells, and all beneath it, in either letter case.
    let pattern = lines.next()?;
    let patterns = ProtectPatterns::new(&[pattern.to_owned()]).ok()?;
    if pattern.contains(['*', '?', '[', ']', '{', '}', '\\']) {
        return None;
    }
    let path = pattern.trim().trim_start_matches("./").trim_matches('/');
    assert!(patterns.cover(Path::new(path)), "{pattern:?}");
    assert!(
        patterns.cover(&Path::new(&path.to_ascii_uppercase()).join("a")),
        "{pattern:?}"
    );
    Some(())
}

/// A file of instructions. Only a section that the launcher could have written goes without a trace. A section with
/// any text is found again among any notes, and an edit of it shows.
pub fn instructions(input: &[u8]) -> Option<()> {
    let stored = str::from_utf8(input).ok()?;
    let empty = section("");
    let (first_line, end_mark) = empty.split_at(empty.find('\n').unwrap() + 1);
    let opening = first_line.split_inclusive(": ").next().unwrap();

    let (others, is_intact) = without_section(stored);
    if is_intact && others != stored {
        let (before, rest) = stored.split_at(stored.find(opening).unwrap());
        let (removed, after) = rest.split_at(stored.len() - others.len());
        assert_eq!(others, format!("{before}{after}"));
        let text = &removed[first_line.len()..removed.len() - end_mark.len()];
        assert_eq!(removed, section(text));
    }

    // The file serves as the text too, so that the text holds marks.
    let written = section(stored) + &others;
    assert_eq!(without_section(&written), (others, true));
    let edited = written.replacen('\n', "\nAn edit.", 1);
    assert!(!without_section(&edited).1);
    is_intact.then_some(())
}
