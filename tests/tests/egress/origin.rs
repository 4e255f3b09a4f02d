//! The web server behind every name of the test's internet.

use std::{
    convert::Infallible,
    net::TcpListener,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    thread,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, combinators::BoxBody};
use hyper::{
    Request, Response, Version,
    body::{Body, Frame, Incoming},
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::ServerConfig;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{Notify, mpsc},
};

pub const BIG_BYTES: usize = 32 << 20;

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

    pub fn listen(self: &Arc<Self>, listener: TcpListener, tls: Option<ServerConfig>) {
        let (origin, tls) = (
            self.clone(),
            tls.map(|tls| tokio_rustls::TlsAcceptor::from(Arc::new(tls))),
        );
        listener.set_nonblocking(true).unwrap();
        let accept = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((stream, peer)) = listener.accept().await {
                let (origin, tls) = (origin.clone(), tls.clone());
                stream.set_nodelay(true).unwrap();
                tokio::spawn(async move {
                    let Some(tls) = tls else {
                        return origin.serve(stream, peer.port(), false).await;
                    };
                    if let Ok(stream) = tls.accept(stream).await {
                        let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                        origin.serve(stream, peer.port(), http2).await;
                    }
                });
            }
        };
        thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(accept)
        });
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        port: u16,
        http2: bool,
    ) {
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(self.answer(request, port)))
        });
        let _ = if http2 {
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

    fn answer(self: &Arc<Self>, request: Request<Incoming>, connection: u16) -> Answer {
        let (uri, headers) = (request.uri().clone(), request.headers().clone());
        let host = uri
            .authority()
            .map_or_else(|| headers["host"].to_str().unwrap(), |host| host.as_str());
        let url = format!("{host}{}", uri.path_and_query().unwrap());
        let seen = Seen {
            connection,
            version: request.version(),
            url,
            headers,
        };
        let key = seen.header("authorization").to_owned();
        self.seen.lock().unwrap().push(seen);
        let whole = |bytes: Bytes| Full::new(bytes).map_err(|never| match never {}).boxed();
        let answer = Response::builder();
        match uri.path() {
            "/reflect" => answer
                .status(401)
                .header("x-got", &key)
                .body(whole(format!("bad key {key}!").into())),
            "/reflect-compressed" => answer
                .header("content-encoding", "gzip")
                .body(whole(key.into())),
            "/redirect" => answer
                .status(307)
                .header("location", "https://open.test/landed")
                .body(BoxBody::default()),
            "/duplex" => answer.body(request.into_body().boxed()),
            "/big" => answer.body(whole(vec![b's'; BIG_BYTES].into())),
            "/stream" => answer.body(self.stream()),
            "/socket" => {
                tokio::spawn(greet_and_echo(request, key));
                answer
                    .status(101)
                    .header("connection", "upgrade")
                    .header("upgrade", "websocket")
                    .body(BoxBody::default())
            }
            "/release" => {
                self.release.notify_one();
                answer.body(BoxBody::default())
            }
            _ => answer.body(whole("hello\n".into())),
        }
        .unwrap()
    }

    /// Sends one line, and the next only once `/release` is asked for.
    fn stream(self: &Arc<Self>) -> BoxBody<Bytes, hyper::Error> {
        let ((sender, pieces), origin) = (mpsc::unbounded_channel(), self.clone());
        tokio::spawn(async move {
            sender.send("first\n").unwrap();
            origin.release.notified().await;
            sender.send("last\n").unwrap();
        });
        Pieces(pieces).boxed()
    }
}

async fn greet_and_echo(request: Request<Incoming>, key: String) {
    let (mut from, mut to) =
        tokio::io::split(TokioIo::new(hyper::upgrade::on(request).await.unwrap()));
    to.write_all(format!("{key}\n").as_bytes()).await.unwrap();
    let _ = tokio::io::copy(&mut from, &mut to).await;
}

struct Pieces(mpsc::UnboundedReceiver<&'static str>);

impl Body for Pieces {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.0
            .poll_recv(context)
            .map(|piece| piece.map(|piece| Ok(Frame::data(piece.into()))))
    }
}
