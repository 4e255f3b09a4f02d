//! A host that speaks only HTTP/2, and the limit on its answers.

use std::{net::TcpListener, sync::Arc, thread};

use acpack_tests::{Run, tls::self_signed};
use bytes::Bytes;
use h2::{RecvStream, server::SendResponse};
use hyper::{Request, Response};
use tokio_rustls::TlsAcceptor;

use crate::internet::{Internet, with_internet};

/// The output of a confined `script`, for which `answer` takes each request to `open.test`. The host takes one connection.
pub fn output(
    net: &Internet,
    script: &str,
    answer: impl FnMut(Request<RecvStream>, SendResponse<Bytes>) + Send + 'static,
) -> String {
    let (config, certificate) = self_signed("127.0.0.1");
    let mut config = Arc::unwrap_or_clone(config);
    config.alpn_protocols = vec![b"h2".into()];
    let tls = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("open.test=https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().unwrap();
        runtime.block_on(serve(listener, tls, answer));
    });
    let mut launcher = net.confined(&["--endpoint", &endpoint], script);
    launcher.env("SSL_CERT_FILE", net.world.write("host.pem", certificate));
    launcher.run().ok()
}

async fn serve(
    listener: TcpListener,
    tls: TlsAcceptor,
    mut answer: impl FnMut(Request<RecvStream>, SendResponse<Bytes>),
) {
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let (stream, _) = listener.accept().await.unwrap();
    let stream = tls.accept(stream).await.unwrap();
    let mut connection = h2::server::handshake(stream).await.unwrap();
    while let Some(Ok((request, responder))) = connection.accept().await {
        answer(request, responder);
    }
}

#[test]
fn an_answer_may_have_64_kibibytes_of_headers() {
    with_internet(|net| {
        let script = "for kib in 62 64; do curl -o /dev/null -w '%{http_code} ' https://open.test/$kib; done";
        let output = output(net, script, |request, mut responder| {
            let kibibytes: usize = request.uri().path()[1..].parse().unwrap();
            let half = "a".repeat(kibibytes * 1024 / 2);
            let answer = Response::builder().header("a", &half).header("b", &half);
            responder
                .send_response(answer.body(()).unwrap(), true)
                .unwrap();
        });
        assert_eq!(output, "200 502 ");
    });
}
