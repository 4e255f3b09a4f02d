//! Gives the bytes of a download from the cache, and fetches them first if the cache lacks them.

use std::{
    collections::BTreeMap,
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

use super::{
    cache::{Cache, Cached},
    download::{Download, Remote},
    failure,
    http::{self, Http},
    integrity::Integrity,
    npm_registry::Registries,
};
use crate::terminal;

const MAX_DOWNLOAD_BYTES: u64 = 4 << 30;

pub struct Fetcher {
    pub cache: Cache,
    offline: bool,
    // The clients are made at the first download, so that a warm build reads neither certificates nor npm's settings.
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
        self.client(&self.registries, Registries::configured)
    }

    /// The client, which is made at its first use. With `--offline` it is an error to need one.
    fn client<'a, T>(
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
        let mut missing = BTreeMap::new();
        for download in downloads {
            if !self.cache.path(&download.integrity).exists() {
                missing.insert(download.integrity, &download.remote);
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let progress = terminal::progress("downloading");
        let done = AtomicUsize::new(0);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(http::CONNECTIONS.min(missing.len()))
            .build()?;
        let fetch_one = |(integrity, remote): (&Integrity, &&Remote)| {
            self.download(remote, Some(integrity), &progress)?;
            let count = done.fetch_add(1, Ordering::Relaxed) + 1;
            progress.set_message(format!("{count}/{}", missing.len()));
            Ok(())
        };
        pool.install(|| missing.iter().par_bridge().try_for_each(fetch_one))
    }

    /// The download's bytes, checked.
    pub fn open(&self, download: &Download) -> Result<File> {
        if let Some(file) = self.cache.open(&download.integrity)? {
            return Ok(file);
        }
        let cached = self.download(
            &download.remote,
            Some(&download.integrity),
            &ProgressBar::hidden(),
        )?;
        Ok(cached.file)
    }

    /// Fetches something that has no pin yet, and gives the one that it should have.
    pub fn fetch_unpinned(&self, remote: &Remote) -> Result<Cached> {
        self.download(remote, None, &terminal::progress("downloading"))
    }

    fn download(
        &self,
        remote: &Remote,
        pin: Option<&Integrity>,
        progress: &ProgressBar,
    ) -> Result<Cached> {
        let fetch = |http: &Http, url: &Url, authorization: Option<&str>| {
            failure::retry(|| {
                let body = http.get(url, "*/*", authorization)?.into_body();
                self.cache.insert(|file| receive(body, file, pin, progress))
            })
        };
        let fetched = match remote {
            Remote::Urls(urls) => self
                .client(&self.http, Http::new)
                .and_then(|http| first_mirror(urls, |url| fetch(http, url, None))),
            Remote::Npm(id) => self
                .registries()
                .and_then(|registries| registries.fetch_tarball(id, fetch)),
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
    let mut reader = progress.wrap_read(body.into_reader());
    let mut buffer = vec![0; 128 << 10];
    let mut size = 0;
    loop {
        let read = reader.read(&mut buffer);
        let length = read.map_err(|cause| {
            failure::Interrupted(format!("it stopped after {size} bytes: {cause}"))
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
