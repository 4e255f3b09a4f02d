//! An image's name, as Docker reads it: `[HOST[:PORT]/]NAME[:TAG][@DIGEST]`.

use std::{fmt, str::FromStr};

use acpack_format::Digest;
use anyhow::{Error, Result, bail, ensure};
use url::Url;

pub const DOCKER_HUB: &str = "docker.io";

#[derive(Debug, Clone)]
pub struct Reference {
    /// With its port, in lower case.
    pub host: String,
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<Digest>,
    /// `http` or `https`, if the user wrote one.
    pub scheme: Option<&'static str>,
}

impl Reference {
    /// What names the manifest in a request. A digest overrides a tag.
    pub fn version(&self) -> String {
        match self.digest {
            Some(digest) => digest.to_string(),
            None => self.tag.as_deref().unwrap_or("latest").to_owned(),
        }
    }

    /// The root of the registry's API.
    pub fn api(&self, scheme: &str) -> Result<Url> {
        let host = if self.host == DOCKER_HUB {
            "registry-1.docker.io"
        } else {
            &self.host
        };
        let plain = host
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte));
        match Url::parse(&format!("{scheme}://{host}/v2/")) {
            Ok(url) if plain => Ok(url),
            _ => bail!(
                "the registry must be HOST or HOST:PORT; credentials come from `docker login`"
            ),
        }
    }
}

/// The one spelling of a registry's host.
pub fn canonical_host(host: &str) -> String {
    match host.to_ascii_lowercase() {
        host if ["index.docker.io", "registry-1.docker.io"].contains(&host.as_str()) => {
            DOCKER_HUB.into()
        }
        host => host,
    }
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (prefix, text) = text
            .trim()
            .split_once("://")
            .unwrap_or(("docker", text.trim()));
        let scheme = ["http", "https"]
            .into_iter()
            .find(|scheme| prefix.eq_ignore_ascii_case(scheme));
        ensure!(
            scheme.is_some() || prefix == "docker",
            "write it as HOST/NAME:TAG, without {prefix}://"
        );
        let (host, rest) = match text.split_once('/') {
            Some((host, rest)) if scheme.is_some() || is_surely_a_host(host) => (host, rest),
            _ => (DOCKER_HUB, text),
        };
        let (rest, digest) = split_suffix(rest, '@');
        let (name, tag) = split_suffix(rest, ':');
        ensure!(
            name.len() <= 255 && name.split('/').all(is_name),
            "{name:?} is not a repository: use lower-case letters and digits, joined by '/', '-', '_' and '.'"
        );
        ensure!(
            tag.is_none_or(is_tag),
            "a tag has up to 128 letters, digits, '_', '-' and '.'"
        );
        let host = canonical_host(host);
        let official = host == DOCKER_HUB && !name.contains('/');
        let repository = if official {
            format!("library/{name}")
        } else {
            name.into()
        };
        let digest = digest.map(str::parse).transpose()?;
        let reference = Self {
            host,
            repository,
            tag: tag.map(String::from),
            digest,
            scheme,
        };
        // This checks the host.
        reference.api("https")?;
        Ok(reference)
    }
}

/// The text before `separator`, and the text after it if it is there.
fn split_suffix(text: &str, separator: char) -> (&str, Option<&str>) {
    match text.split_once(separator) {
        Some((before, after)) => (before, Some(after)),
        None => (text, None),
    }
}

/// Any other first name is a user's on Docker Hub, unless a scheme comes before it.
fn is_surely_a_host(name: &str) -> bool {
    name.contains(['.', ':']) || name.eq_ignore_ascii_case("localhost")
}

fn is_name(name: &str) -> bool {
    let plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    name.starts_with(plain)
        && name.ends_with(plain)
        && name.chars().all(|one| plain(one) || "-_.".contains(one))
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['-', '.'])
        && tag
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(scheme) = self.scheme
            && !is_surely_a_host(&self.host)
        {
            write!(formatter, "{scheme}://")?;
        }
        let separator = if self.digest.is_some() { '@' } else { ':' };
        write!(
            formatter,
            "{}/{}{separator}{}",
            self.host,
            self.repository,
            self.version()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_read_as_docker_reads_them() {
        let digest = Digest::of(b"");
        for (text, expected) in [
            ("pi", "docker.io/library/pi:latest"),
            ("team/pi:1", "docker.io/team/pi:1"),
            ("index.docker.io/pi", "docker.io/library/pi:latest"),
            (
                " docker://Registry.Example:5000/a/b:V1 ",
                "registry.example:5000/a/b:V1",
            ),
            ("localhost/pi", "localhost/pi:latest"),
            ("http://mirror/pi", "http://mirror/pi:latest"),
            (
                &format!("[::1]:5000/pi:1@{digest}"),
                &format!("[::1]:5000/pi@{digest}"),
            ),
        ] {
            assert_eq!(text.parse::<Reference>().unwrap().to_string(), expected);
        }
        for text in [
            "",
            "a.example/",
            "a.example/Pi",
            "a.example/../b",
            "a.example/b:c?d",
            "u:p@a.example/b",
            "oci://a",
        ] {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }
}
