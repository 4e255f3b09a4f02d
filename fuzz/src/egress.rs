use std::sync::{Arc, LazyLock};

use acpack_format::{Profile, host::normal_host, profile::Variable};
use acpack_launcher::{
    credentials::Bound,
    egress::{authorization, mask::Mask, mcp::endpoint_event::Rewriter, trust::certificates_only},
    policy::network::{CredentialRules, Destination, Endpoint, RequestLine, Rules},
};
use hyper::Uri;
use serde_json::json;
use url::Url;

static PROFILE: LazyLock<Profile> = LazyLock::new(|| {
    let key =
        json!({ "header": "authorization", "hosts": ["a.test/internal/"], "prefixes": ["sk-"] });
    serde_json::from_value(json!({ "command": "agent", "credentials": { "KEY": key } })).unwrap()
});

fn key() -> Variable {
    "KEY".parse().unwrap()
}

/// Three lines: a value, the sizes of the pieces, and a stream in which each NUL stands for the value.
///
/// However the stream is cut, it keeps its length, gains nothing but stars, and shows no more of the value than the
/// public prefix and seven characters.
pub fn mask(input: &[u8]) -> Option<()> {
    let mut lines = input.splitn(3, |&byte| byte == b'\n');
    let value = str::from_utf8(lines.next()?).ok()?.trim();
    let sizes = lines.next()?;
    let stream = lines.next()?;
    // A shorter value may be taken for a word, and a star in a value cannot be told from the mask's stars.
    if !(16..200).contains(&value.len()) || value.contains('*') {
        return None;
    }
    let bound = Bound::new(&key(), value, &["sk-".into()]).ok()?;
    let mut mask = Mask::new(vec![Arc::new(bound)]);
    let parts: Vec<_> = stream.split(|&byte| byte == 0).take(8).collect();
    let text = parts.join(value.as_bytes());

    let mut rest = &text[..];
    let mut seen = Vec::new();
    for &size in sizes.iter().cycle().take(text.len()) {
        let (piece, after) = rest.split_at(rest.len().min(size.into()));
        seen.extend(mask.push(piece.to_vec().into()));
        rest = after;
    }
    seen.extend(mask.push(rest.to_vec().into()));
    seen.extend(mask.finish());
    assert_eq!(seen.len(), text.len());
    assert!(
        seen.iter()
            .zip(&text)
            .all(|(seen, sent)| seen == sent || *seen == b'*')
    );
    let revealing_bytes = if value.starts_with("sk-") { 11 } else { 8 };
    let revealing = &value.as_bytes()[..revealing_bytes];
    let mut held_the_value = false;
    for (at, window) in text.windows(value.len()).enumerate() {
        if window == value.as_bytes() {
            assert!(
                !seen[at..].starts_with(revealing),
                "{}",
                seen.escape_ascii()
            );
            held_the_value = true;
        }
    }
    held_the_value.then_some(())
}

/// Each line as a request's URL. A browser's parser finds the same host in it, and finds its path within the
/// credential's scope and the endpoint's own path whenever the proxy does.
pub fn requests(input: &[u8]) -> Option<()> {
    let credentials = CredentialRules::plan(&PROFILE, &[], &[key()]).unwrap();
    let rules = Rules::plan(&PROFILE, credentials, &[], &[]).unwrap();
    let endpoint: Endpoint = "a.test=https://gateway.test/team".parse().unwrap();
    let check = |line: &str| {
        let destination = Destination::of_server(line)?;
        if let Ok(other) = Url::parse(line) {
            assert_eq!(
                normal_host(other.host_str().unwrap()).as_ref(),
                Ok(&destination.host),
                "{line}"
            );
            assert_eq!(
                other.port_or_known_default(),
                Some(destination.port),
                "{line}"
            );
        }
        let url: Uri = line.parse().unwrap();
        let (read, tls) = Destination::of_url(&url)?;
        assert_eq!(read, destination);
        assert_eq!(
            Destination::of_url(&destination.origin(tls).parse().unwrap()),
            Some((read, tls))
        );
        assert!(destination.is_in(&destination.allowed_by().to_string().parse().unwrap()));
        let request = RequestLine {
            destination: &destination,
            tls,
            method: Some("GET"),
            path: url.path(),
        };
        if rules.admit_credential(&key(), request).is_ok() {
            assert!(
                destination.host == "a.test"
                    && Url::parse(line).ok()?.path().starts_with("/internal/"),
                "{line}"
            );
        }
        let sent = Url::parse(&endpoint.join(url.path())?).unwrap();
        assert!(
            sent.as_str().starts_with("https://gateway.test/team/"),
            "{line}"
        );
        Some(())
    };
    let mut checked_a_line = false;
    for line in str::from_utf8(input).ok()?.lines().take(16) {
        if check(line).is_some() {
            checked_a_line = true;
        }
    }
    checked_a_line.then_some(())
}

/// The agent's copy of a PEM file has nothing in it but certificates, and no damage hides one that follows.
pub fn certificates(input: &[u8]) -> Option<()> {
    const WHOLE: &[u8] = b"-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----\n";
    let copy = certificates_only(input);
    let text = String::from_utf8_lossy(&copy);
    let is_certificate_marker = |line: &str| {
        ["-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"]
            .iter()
            .any(|marker| line.starts_with(marker))
    };
    assert!(
        text.lines()
            .filter(|line| line.starts_with('-'))
            .all(is_certificate_marker),
        "{text}"
    );
    assert_eq!(
        certificates_only(&[input, b"\n", WHOLE].concat()),
        [&copy, WHOLE].concat()
    );
    (!copy.is_empty()).then_some(())
}

/// Each line as a header that authenticates. Beside its token it holds no more than two short words, so no room for a key.
pub fn authorization(input: &[u8]) -> Option<()> {
    let characters = |text: &str| {
        let is_syntax = |character: char| character.is_whitespace() || "\"=".contains(character);
        text.replace(is_syntax, "")
    };
    let mut has_scheme = false;
    for field in str::from_utf8(input).ok()?.lines().take(16) {
        let whole = characters(field);
        let token = characters(authorization::token(field));
        let beside = whole.strip_suffix(&token).unwrap();
        let is_letter = |byte: u8| byte.is_ascii_alphabetic() || byte == b'-';
        assert!(
            beside.len() <= 32 && beside.bytes().all(is_letter),
            "{field}"
        );
        has_scheme |= !beside.is_empty();
        if let Some(login) = authorization::decode_basic(field) {
            let again = authorization::decode_basic(&authorization::encode_basic(&login));
            assert_eq!(again, Some(login));
        }
    }
    has_scheme.then_some(())
}

/// An MCP server's stream of events gives the same however it is cut, and nothing changes in it but the endpoint.
pub fn mcp_events(input: &[u8]) -> Option<()> {
    let rewritten = |link: Option<&'static str>, piece_bytes: usize| {
        let mut rewriter = Rewriter::new(Box::new(move |_| link.map(String::from)));
        let mut seen = Vec::new();
        for piece in input.chunks(piece_bytes) {
            seen.extend(rewriter.push(piece.to_vec().into()));
        }
        seen
    };
    let unchanged = rewritten(None, 1);
    assert!(input.starts_with(&unchanged));
    let linked = rewritten(Some("/link"), usize::MAX);
    assert_eq!(rewritten(Some("/link"), 1), linked);
    if linked == unchanged {
        return None;
    }
    let event = b"event: endpoint\ndata: /link\n\n";
    let is_only_change = |at: usize| {
        let after = linked[at..].strip_prefix(event);
        after.is_some_and(|after| input.starts_with(&linked[..at]) && input.ends_with(after))
    };
    assert!((0..linked.len()).any(is_only_change));
    Some(())
}
