//! One repository of a registry, through the OCI distribution API.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
};

use acpack_format::{Digest, hash::FileHasher};
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use ureq::{
    Body, ResponseExt, SendBody,
    http::{Request, Response, StatusCode, header},
};
use url::Url;

use super::{
    auth,
    image::{Descriptor, MANIFEST_TYPES},
    login::Login,
    reference::Reference,
    tee::Tee,
};
use crate::{
    fetch::{
        Http,
        failure::{self, Interrupted},
        http::{self, is_loopback},
    },
    terminal,
};

/// The specification asks every registry to accept manifests up to this size.
const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const MAX_ERROR_BYTES: u64 = 64 << 10;
const OCTETS: &str = "application/octet-stream";

pub struct Client {
    http: Http,
    host: String,
    repository: String,
    /// `…/v2/REPOSITORY/`. Only its origin is ever given `authorization`.
    base: Url,
    scope: String,
    authorization: Option<String>,
}

impl Client {
    /// `actions` is what a token must allow: `pull`, or `pull,push`.
    pub fn connect(reference: &Reference, actions: &str) -> Result<Self> {
        let mut api = reference.api(reference.scheme.unwrap_or("https"))?;
        let http = if is_loopback(&api) {
            Http::without_proxy()?
        } else {
            Http::new()?
        };
        if is_loopback(&api) && reference.scheme.is_none() {
            api = failure::retry(|| local_api(&http, reference))?;
        }
        let repository = &reference.repository;
        let base = api.join(&format!("./{repository}/"))?;
        let scope = format!("repository:{repository}:{actions}");
        Ok(Self {
            http,
            host: reference.host.clone(),
            repository: repository.clone(),
            base,
            scope,
            authorization: None,
        })
    }

    /// The manifest or index that a tag or digest names. What a digest names is checked against it.
    pub fn manifest(&mut self, version: &str) -> Result<Vec<u8>> {
        let url = self.base.join(&format!("manifests/{version}"))?;
        let json = failure::retry(|| {
            let body = self.get(&url, &MANIFEST_TYPES.join(", "))?;
            http::read_whole(body, MAX_MANIFEST_BYTES)
        })?;
        if let Ok(asked) = version.parse::<Digest>() {
            let found = Digest::of(&json);
            ensure!(
                found == asked,
                "the registry gave the manifest {found} for {version}"
            );
        }
        Ok(json)
    }

    /// Fills `file` with a blob, checked against its descriptor.
    pub fn download(&mut self, blob: &Descriptor, mut file: &File) -> Result<()> {
        let url = self.blob_url(blob)?;
        failure::retry(|| {
            file.set_len(0)?;
            file.rewind()?;
            let body = self.get(&url, "*/*")?.into_reader().take(blob.size + 1);
            let mut input = NetworkReader(terminal::progress("downloading").wrap_read(body));
            let mut hasher = FileHasher::default();
            let mut output = io::BufWriter::with_capacity(256 << 10, Tee::new(&mut hasher, file));
            io::copy(&mut input, &mut output).map_err(|cause| {
                match cause.downcast::<Interrupted>() {
                    Ok(interrupted) => anyhow!(interrupted),
                    Err(cause) => anyhow!(cause).context("cannot write to the store"),
                }
            })?;
            output.flush()?;
            drop(output);
            let found = hasher.finish();
            ensure!(
                found.size >= blob.size,
                Interrupted(format!("the layer stopped after {} bytes", found.size))
            );
            ensure!(
                found.sha256 == blob.digest,
                "the registry gave {} for the layer {}",
                found.sha256,
                blob.digest
            );
            Ok(file.rewind()?)
        })
    }

    /// Uploads a blob unless the repository has it, and says whether it did.
    pub fn upload(&mut self, blob: &Descriptor, content: &mut (impl Read + Seek)) -> Result<bool> {
        let stored = self.blob_url(blob)?;
        let uploads = self.base.join("blobs/uploads/")?;
        failure::retry(|| {
            let found = self.authorized(&stored, |http, authorization| {
                run(
                    http,
                    Request::head(stored.as_str()),
                    authorization,
                    SendBody::none(),
                )
            })?;
            // A registry redirects to its storage for a blob that it has.
            if found.status().is_success() || found.status() == StatusCode::TEMPORARY_REDIRECT {
                return Ok(false);
            }
            let opened = self.send("POST", &uploads, OCTETS, 0, &mut io::empty())?;
            let location = opened
                .headers()
                .get(header::LOCATION)
                .context("the registry gave no place to upload to")?;
            let mut destination = uploads.join(location.to_str()?)?;
            destination
                .query_pairs_mut()
                .append_pair("digest", &blob.digest.to_string());
            self.send("PUT", &destination, OCTETS, blob.size, content)?;
            Ok(true)
        })
    }

    pub fn put_manifest(
        &mut self,
        version: &str,
        descriptor: &Descriptor,
        json: &[u8],
    ) -> Result<()> {
        let url = self.base.join(&format!("manifests/{version}"))?;
        failure::retry(|| {
            let mut content = io::Cursor::new(json);
            self.send(
                "PUT",
                &url,
                &descriptor.media_type,
                descriptor.size,
                &mut content,
            )?;
            Ok(())
        })
    }

    fn blob_url(&self, blob: &Descriptor) -> Result<Url> {
        Ok(self.base.join(&format!("blobs/{}", blob.digest))?)
    }

    fn get(&mut self, url: &Url, accept: &str) -> Result<Body> {
        let response = self.authorized(url, |http, authorization| {
            http.follow(url, accept, authorization)
        })?;
        Ok(self.successful(response)?.into_body())
    }

    fn send(
        &mut self,
        method: &str,
        url: &Url,
        media_type: &str,
        size: u64,
        content: &mut (impl Read + Seek),
    ) -> Result<Response<Body>> {
        ensure!(
            ["https", self.base.scheme()].contains(&url.scheme()),
            "{} does not use HTTPS",
            http::shown(url)
        );
        let response = self.authorized(url, |http, authorization| {
            content.rewind()?;
            let request = Request::builder().method(method).uri(url.as_str());
            let request = request
                .header(header::CONTENT_TYPE, media_type)
                .header(header::CONTENT_LENGTH, size);
            let mut counted = terminal::progress("uploading").wrap_read(&mut *content);
            run(
                http,
                request,
                authorization,
                SendBody::from_reader(&mut counted),
            )
        })?;
        self.successful(response)
    }

    /// Makes a request, and makes it once more if the registry asks who is calling, as it does when a token expires.
    fn authorized(
        &mut self,
        url: &Url,
        mut request: impl FnMut(&Http, Option<&str>) -> Result<Response<Body>>,
    ) -> Result<Response<Body>> {
        let is_registry = |url: &Url| url.origin() == self.base.origin();
        if !is_registry(url) {
            return request(&self.http, None);
        }
        let response = request(&self.http, self.authorization.as_deref())?;
        // A host that a redirect named must not choose where the login goes.
        let answerer = Url::parse(&response.get_uri().to_string())?;
        if response.status() != StatusCode::UNAUTHORIZED || !is_registry(&answerer) {
            return Ok(response);
        }
        let challenges = response.headers().get_all(header::WWW_AUTHENTICATE).iter();
        let challenges = challenges
            .flat_map(|value| value.to_str())
            .collect::<Vec<_>>()
            .join(", ");
        let login = Login::find(&self.host, &self.repository)?;
        let answer = auth::answer(&self.http, &self.base, &challenges, &self.scope, &login);
        self.authorization = answer.map_err(|error| self.with_remedy(error))?;
        match &self.authorization {
            Some(value) => request(&self.http, Some(value)),
            None => Ok(response),
        }
    }

    /// The response if it is a success, else an error with the registry's own words.
    fn successful(&self, mut response: Response<Body>) -> Result<Response<Body>> {
        if response.status().is_success() {
            return Ok(response);
        }
        let body = response
            .body_mut()
            .with_config()
            .limit(MAX_ERROR_BYTES)
            .read_to_vec()
            .unwrap_or_default();
        let details: Value = serde_json::from_slice(&body).unwrap_or_default();
        failure::successful(response).map_err(|mut error| {
            if let Some(message) = details["errors"][0]["message"].as_str() {
                error = error.context(format!("the registry says {message:.200?}"));
            }
            self.with_remedy(error)
        })
    }

    fn with_remedy(&self, error: anyhow::Error) -> anyhow::Error {
        match failure::status(&error) {
            Some(401 | 403) => error.context(format!(
                "access is denied; check the name, or run `docker login {}`",
                self.host
            )),
            Some(404) => error.context("it is not there; check the repository and the tag"),
            _ => error,
        }
    }
}

fn run(
    http: &Http,
    mut request: ureq::http::request::Builder,
    authorization: Option<&str>,
    body: SendBody,
) -> Result<Response<Body>> {
    if let Some(value) = authorization {
        request = request.header(header::AUTHORIZATION, value);
    }
    http.agent
        .run(request.body(body)?)
        .map_err(failure::transport)
}

/// A registry on this machine may do without TLS. One that has it answers plain HTTP with 400, or not at all.
fn local_api(http: &Http, reference: &Reference) -> Result<Url> {
    let plain = reference.api("http")?;
    let secure = reference.api("https")?;
    match http.agent.get(plain.as_str()).call() {
        Ok(response) if response.status() != StatusCode::BAD_REQUEST => Ok(plain),
        Ok(_) => Ok(secure),
        Err(cause) => match http.agent.get(secure.as_str()).call() {
            Ok(_) => Ok(secure),
            Err(other) => Err(failure::transport(cause).context(format!(
                "{} does not answer (with TLS: {other})",
                reference.host
            ))),
        },
    }
}

/// Marks a reader's failures as the network's, to tell them from those of the file being written.
struct NetworkReader<R>(R);

impl<R: Read> Read for NetworkReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .map_err(|cause| io::Error::other(Interrupted(format!("the layer stopped: {cause}"))))
    }
}
