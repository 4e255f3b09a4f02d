//! The web server behind every name of the test's internet.

use std::{
    convert::Infallible,
    net::TcpListener,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
    thread,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, combinators::BoxBody};
use hyper::{
    Request, Response, StatusCode, Version,
    body::{Body, Frame, Incoming},
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::ServerConfig;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    runtime,
    sync::{Notify, mpsc},
};
use tokio_rustls::TlsAcceptor;

pub const BIG_BYTES: usize = 32 << 20;

/// A request that reached the server.
#[derive(Debug, Clone)]
pub struct Seen {
    /// The client's port, which tells connections apart.
    pub connection: u16,
    pub version: Version,
    /// The host and path.
    pub url: String,
    pub headers: hyper::HeaderMap,
}

impl Seen {
    /// The header's value, which is empty if the header is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}

#[derive(Default)]
pub struct Origin {
    seen: Mutex<Vec<Seen>>,
    release: Notify,
}

type Answer = Response<BoxBody<Bytes, hyper::Error>>;

impl Origin {
    /// The requests since the last call.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    /// Serves `listener` on a thread of its own, until the test's process ends.
    pub fn listen(self: &Arc<Self>, listener: TcpListener, tls: Option<ServerConfig>) {
        let origin = self.clone();
        let tls = tls.map(|config| TlsAcceptor::from(Arc::new(config)));
        listener.set_nonblocking(true).unwrap();
        let accept_all = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((stream, peer)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                tokio::spawn(origin.clone().accept(stream, peer.port(), tls.clone()));
            }
        };
        thread::spawn(|| {
            let runtime = runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(accept_all);
        });
    }

    async fn accept(self: Arc<Self>, stream: TcpStream, port: u16, tls: Option<TlsAcceptor>) {
        let Some(tls) = tls else {
            return self.serve(stream, port, Version::HTTP_11).await;
        };
        let Ok(stream) = tls.accept(stream).await else {
            return;
        };
        let (_, session) = stream.get_ref();
        let version = match session.alpn_protocol() {
            Some(b"h2") => Version::HTTP_2,
            _ => Version::HTTP_11,
        };
        self.serve(stream, port, version).await;
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        port: u16,
        version: Version,
    ) {
        let service = service_fn(move |request| {
            let origin = self.clone();
            async move { Ok::<_, Infallible>(origin.answer(request, port).await) }
        });
        // Clients hang up at any moment, so an error on the connection is not the test's failure.
        let _ = if version == Version::HTTP_2 {
            http2::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(stream), service)
                .await
        } else {
            http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .with_upgrades()
                .await
        };
    }

    async fn answer(self: &Arc<Self>, mut request: Request<Incoming>, connection: u16) -> Answer {
        let uri = request.uri().clone();
        let host = match uri.authority() {
            Some(authority) => authority.as_str(),
            None => request.headers()["host"].to_str().unwrap(),
        };
        let seen = Seen {
            connection,
            version: request.version(),
            url: format!("{host}{}", uri.path_and_query().unwrap()),
            headers: request.headers().clone(),
        };
        let key = seen.header("authorization").to_owned();
        self.seen.lock().unwrap().push(seen);
        // An answer before the end of the upload resets an HTTP/2 stream, which some releases of curl take for an error.
        if uri.path() != "/duplex" {
            let _ = request.body_mut().collect().await;
        }

        let builder = Response::builder();
        let answer = match uri.path() {
            "/reflect" => builder
                .status(StatusCode::UNAUTHORIZED)
                .header("x-got", &key)
                .body(whole_body(format!("bad key {key}!"))),
            "/reflect-compressed" => builder
                .header("content-encoding", "gzip")
                .body(whole_body(key)),
            "/redirect" => builder
                .status(StatusCode::TEMPORARY_REDIRECT)
                .header("location", "https://open.test/landed")
                .body(BoxBody::default()),
            "/duplex" => builder.body(request.into_body().boxed()),
            "/big" => builder.body(whole_body(vec![b's'; BIG_BYTES])),
            "/stream" => builder.body(self.stream()),
            "/socket" => {
                tokio::spawn(greet_and_echo(request, key));
                builder
                    .status(StatusCode::SWITCHING_PROTOCOLS)
                    .header("connection", "upgrade")
                    .header("upgrade", "websocket")
                    .body(BoxBody::default())
            }
            "/release" => {
                self.release.notify_one();
                builder.body(BoxBody::default())
            }
            _ => builder.body(whole_body("hello\n")),
        };
        answer.unwrap()
    }

    /// Sends one line, and the next only once `/release` is asked for.
    fn stream(self: &Arc<Self>) -> BoxBody<Bytes, hyper::Error> {
        let (sender, pieces) = mpsc::unbounded_channel();
        let origin = self.clone();
        tokio::spawn(async move {
            sender.send("first\n").unwrap();
            origin.release.notified().await;
            sender.send("last\n").unwrap();
        });
        Pieces(pieces).boxed()
    }
}

fn whole_body(bytes: impl Into<Bytes>) -> BoxBody<Bytes, hyper::Error> {
    Full::new(bytes.into())
        .map_err(|never| match never {})
        .boxed()
}

/// On the upgraded connection, sends `key` and then echoes what it reads.
async fn greet_and_echo(request: Request<Incoming>, key: String) {
    let upgraded = hyper::upgrade::on(request).await.unwrap();
    let (mut from, mut to) = tokio::io::split(TokioIo::new(upgraded));
    to.write_all(format!("{key}\n").as_bytes()).await.unwrap();
    let _ = tokio::io::copy(&mut from, &mut to).await;
}

/// A body that sends each piece as it comes from the channel.
struct Pieces(mpsc::UnboundedReceiver<&'static str>);

impl Body for Pieces {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let piece = ready!(self.0.poll_recv(context));
        Poll::Ready(piece.map(|text| Ok(Frame::data(text.into()))))
    }
}
