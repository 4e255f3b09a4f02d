use std::sync::{Arc, LazyLock};

use acpack_format::{Profile, host::normal_host, profile::Variable};
use acpack_launcher::{
    credentials::Bound,
    egress::{mask::Mask, trust::certificates_only},
    policy::network::{Destination, Endpoint, Rules},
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
    let [value, sizes, stream] = Vec::from_iter(input.splitn(3, |&byte| byte == b'\n'))[..] else {
        return None;
    };
    // A shorter one may be taken for a word, and a star cannot be told from what hides it.
    let value = str::from_utf8(value)
        .ok()
        .map(str::trim)
        .filter(|it| (16..200).contains(&it.len()) && !it.contains('*'))?;
    let mut mask = Mask::new(vec![Arc::new(Bound::new(&PROFILE, &key(), value).ok()?)]);
    let text = Vec::from_iter(stream.split(|&byte| byte == 0).take(8)).join(value.as_bytes());
    let (mut rest, mut seen) = (&text[..], Vec::new());
    for size in sizes
        .iter()
        .cycle()
        .take(text.len())
        .map(|&size| usize::from(size))
        .chain([text.len()])
    {
        seen.extend(mask.piece(rest.split_off(..size.min(rest.len()))?.to_vec().into()));
    }
    seen.extend(mask.finish());
    assert_eq!(seen.len(), text.len());
    assert!(
        seen.iter()
            .zip(&text)
            .all(|(seen, sent)| seen == sent || *seen == b'*')
    );
    let telling = &value.as_bytes()[..if value.starts_with("sk-") { 11 } else { 8 }];
    let places = text
        .windows(value.len())
        .enumerate()
        .filter(|(_, window)| *window == value.as_bytes());
    places
        .map(|(at, _)| assert!(!seen[at..].starts_with(telling), "{}", seen.escape_ascii()))
        .reduce(|(), ()| ())
}

/// Each line as a request's URL. A browser's parser finds the same host in it, and finds its path within the
/// credential's scope and the endpoint's own path whenever the proxy does.
pub fn requests(input: &[u8]) -> Option<()> {
    let rules = Rules::plan(&PROFILE, &[key()], &[], &[]).unwrap();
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
        if rules
            .admit_credential(&key(), &destination, tls, url.path())
            .is_ok()
        {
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
    str::from_utf8(input)
        .ok()?
        .lines()
        .take(16)
        .filter_map(check)
        .reduce(|(), ()| ())
}

/// The agent's copy of a PEM file has nothing in it but certificates, and no damage hides one that follows.
pub fn certificates(input: &[u8]) -> Option<()> {
    const WHOLE: &[u8] = b"-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----\n";
    let copy = certificates_only(input);
    let text = String::from_utf8_lossy(&copy);
    let is_ours = |line: &str| {
        ["-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    assert!(
        text.lines()
            .filter(|line| line.starts_with('-'))
            .all(is_ours),
        "{text}"
    );
    assert_eq!(
        certificates_only(&[input, b"\n", WHOLE].concat()),
        [&copy, WHOLE].concat()
    );
    copy.first().map(drop)
}
