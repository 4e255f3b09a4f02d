//! Downloads, checked against their pins before anything reads them.

pub mod cache;
pub mod http;
mod integrity;

use std::{
    collections::BTreeMap,
    fmt,
    fs::File,
    io::{Read, Seek, Write},
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use rayon::prelude::*;
use url::Url;

pub use self::{cache::Cache, http::Http, integrity::Integrity};
use crate::{
    npm::{PackageId, Registries},
    terminal,
};

pub const MAX_DOWNLOAD_BYTES: u64 = 4 << 30;

/// Where a download comes from.
#[derive(Debug, Clone)]
pub enum Remote {
    /// Mirrors, tried in order.
    Urls(Vec<Url>),
    Npm(PackageId),
}

impl fmt::Display for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Urls(urls) => {
                formatter.write_str(&urls.first().map(http::shown).unwrap_or_default())
            }
            Self::Npm(id) => id.fmt(formatter),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Download {
    pub remote: Remote,
    pub integrity: Integrity,
}

pub struct Fetcher {
    pub cache: Cache,
    offline: bool,
    // Made at the first download, so that a warm build reads neither certificates nor npm's settings.
    http: OnceLock<Result<Http>>,
    registries: OnceLock<Result<Registries>>,
}

impl Fetcher {
    pub fn new(offline: bool) -> Result<Self> {
        Ok(Self {
            cache: Cache::locate()?,
            offline,
            http: OnceLock::new(),
            registries: OnceLock::new(),
        })
    }

    pub fn registries(&self) -> Result<&Registries> {
        self.online(&self.registries, Registries::configured)
    }

    fn online<'a, T>(
        &self,
        client: &'a OnceLock<Result<T>>,
        make: fn() -> Result<T>,
    ) -> Result<&'a T> {
        ensure!(
            !self.offline,
            "it is not whole in {}; run once without --offline",
            self.cache.downloads().display()
        );
        client
            .get_or_init(make)
            .as_ref()
            .map_err(|error| anyhow!("{error:#}"))
    }

    /// Fetches, several at a time, those that the cache lacks.
    pub fn prefetch<'a>(&self, downloads: impl Iterator<Item = &'a Download>) -> Result<()> {
        let missing = downloads.filter(|download| !self.cache.path(&download.integrity).exists());
        let missing: BTreeMap<_, _> = missing
            .map(|download| (download.integrity, &download.remote))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let (progress, done) = (terminal::progress("downloading"), AtomicUsize::new(0));
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(http::CONNECTIONS.min(missing.len()))
            .build()?;
        pool.install(|| {
            missing
                .iter()
                .par_bridge()
                .try_for_each(|(integrity, remote)| {
                    self.download(remote, Some(integrity), &progress)?;
                    progress.set_message(format!(
                        "{}/{}",
                        done.fetch_add(1, Ordering::Relaxed) + 1,
                        missing.len()
                    ));
                    Ok(())
                })
        })
    }

    /// The download's bytes, checked.
    pub fn open(&self, Download { remote, integrity }: &Download) -> Result<File> {
        match self.cache.open(integrity)? {
            Some(file) => Ok(file),
            None => Ok(self
                .download(remote, Some(integrity), &ProgressBar::hidden())?
                .1),
        }
    }

    /// Fetches something that has no pin yet, and gives the one that it should have.
    pub fn first_sight(&self, remote: &Remote) -> Result<(Integrity, File)> {
        self.download(remote, None, &terminal::progress("downloading"))
    }

    fn download(
        &self,
        remote: &Remote,
        pin: Option<&Integrity>,
        progress: &ProgressBar,
    ) -> Result<(Integrity, File)> {
        let from = |http: &Http, url: &Url, authorization: Option<&str>| {
            http::retry(|| {
                let body = http.get(url, "*/*", authorization)?.into_body();
                self.cache.insert(|file| receive(body, file, pin, progress))
            })
        };
        let fetched = match remote {
            Remote::Urls(urls) => self
                .online(&self.http, Http::new)
                .and_then(|http| first_mirror(urls, |url| from(http, url, None))),
            Remote::Npm(id) => self
                .registries()
                .and_then(|registries| registries.fetch_tarball(id, from)),
        };
        fetched.with_context(|| format!("cannot fetch {remote}"))
    }
}

fn first_mirror<T>(urls: &[Url], fetch: impl Fn(&Url) -> Result<T>) -> Result<T> {
    let mut failures = Vec::new();
    for url in urls {
        match fetch(url) {
            Err(error) if urls.len() > 1 => {
                failures.push(format!("{}: {error:#}", http::shown(url)))
            }
            outcome => return outcome,
        }
    }
    bail!("every mirror failed:{}", terminal::listed(&failures))
}

fn receive(
    body: ureq::Body,
    file: &mut File,
    pin: Option<&Integrity>,
    progress: &ProgressBar,
) -> Result<Integrity> {
    let within_limit = |size: u64| {
        ensure!(
            size <= MAX_DOWNLOAD_BYTES,
            "it is over the limit of {MAX_DOWNLOAD_BYTES} bytes for a download"
        );
        Ok(())
    };
    within_limit(body.content_length().unwrap_or(0))?;
    let (mut reader, mut buffer, mut size) = (
        progress.wrap_read(body.into_reader()),
        vec![0; 128 << 10],
        0,
    );
    loop {
        let read = reader.read(&mut buffer);
        let length = read.map_err(|cause| {
            http::Interrupted(format!("it stopped after {size} bytes: {cause}"))
        })?;
        if length == 0 {
            break;
        }
        size += length as u64;
        within_limit(size)?;
        file.write_all(&buffer[..length])
            .context("cannot write to the download cache")?;
    }
    file.rewind()?;
    let Some(pin) = pin else {
        return Ok(Integrity::sha256(file)?);
    };
    let found = pin.measure(file)?;
    ensure!(
        found == *pin,
        "its integrity is {found}, not the pinned {pin}; these are not the bytes that were locked"
    );
    Ok(found)
}
