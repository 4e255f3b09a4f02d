use std::path::Path;

use acpack_launcher::git::{
    config,
    files::Item,
    harmless, pattern,
    roots::Roots,
    trace::Role,
    verdict::{Change, judge},
};

/// Settings lie apart, and read the same once they are written out again.
pub fn git_config(input: &[u8]) -> Option<()> {
    let (settings, places): (Vec<_>, Vec<_>) = config::parse(input)?.into_iter().unzip();
    assert!(places.windows(2).all(|pair| pair[0].end <= pair[1].start));
    let mut written = Vec::new();
    for (setting, place) in settings.iter().zip(places) {
        assert!(
            input[place]
                .to_ascii_lowercase()
                .starts_with(setting.name.as_bytes())
        );
        setting.write(&mut written);
    }
    assert!(
        config::parse(&written)
            .unwrap()
            .into_iter()
            .map(|(setting, _)| setting)
            .eq(settings)
    );
    Some(())
}

/// The user's configuration, a form feed, and the agent's. What the audit leaves has no setting but the user's and
/// harmless ones, and needs no second correction.
pub fn git_audit(input: &[u8]) -> Option<()> {
    let (before, now) = input.split_at(input.iter().position(|&byte| byte == 0x0c)?);
    let [before, now] = [before, &now[1..]].map(|text| Item::File {
        bytes: text.into(),
        mode: 0o644,
    });
    let (folder, roots) = (
        Path::new("/absent/.git"),
        Roots::new(&[], "/absent".as_ref(), "/absent/home".as_ref()),
    );
    let correct = |now: &Item| {
        let change = Change {
            before: Some(&before),
            restorable: Some(&before),
            now: Some(now),
        };
        judge(Role::Config, folder, change, &roots)
            .map(|correction| correction.replacement.unwrap())
    };
    let left = correct(&now).unwrap_or(now);
    assert_eq!(correct(&left), None);
    let settings = |item: &Item| {
        Some(Vec::from_iter(
            config::parse(item.bytes()?)?.into_iter().map(|(it, _)| it),
        ))
    };
    let users = settings(&before)?;
    for setting in settings(&left).unwrap() {
        assert!(
            users.contains(&setting) || harmless::setting(&setting, folder, &roots),
            "{setting:?}"
        );
    }
    Some(())
}

/// A pattern, a line feed and a text match just when trying every way finds one.
pub fn git_patterns(input: &[u8]) -> Option<()> {
    fn backtrack(pattern: &[u8], text: &[u8]) -> bool {
        let skips = |rest, fits: fn(&[u8]) -> bool| {
            (0..=text.len()).any(|length| fits(&text[..length]) && backtrack(rest, &text[length..]))
        };
        match (pattern, text) {
            ([b'*', b'*', b'/', rest @ ..], _) => {
                skips(rest, |part| part.last().is_none_or(|&last| last == b'/'))
            }
            ([b'*', b'*', rest @ ..], _) => skips(rest, |_| true),
            ([b'*', rest @ ..], _) => skips(rest, |part| !part.contains(&b'/')),
            ([b'?', rest @ ..], [byte, text @ ..]) => *byte != b'/' && backtrack(rest, text),
            ([symbol, rest @ ..], [byte, text @ ..]) => symbol == byte && backtrack(rest, text),
            _ => pattern.is_empty() && text.is_empty(),
        }
    }
    let (pattern, text) = str::from_utf8(input).ok()?.split_once('\n')?;
    let matched = pattern::matches(pattern.as_bytes(), text.as_bytes());
    let is_small = pattern.matches('*').count() <= 5 && text.len() <= 24;
    is_small.then(|| assert_eq!(matched, backtrack(pattern.as_bytes(), text.as_bytes())))
}
