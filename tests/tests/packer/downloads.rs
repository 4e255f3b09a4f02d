//! Downloads, and the ways in which they fail.

use std::{fs, process::Command, sync::LazyLock};

use acpack_format::Digest;
use acpack_tests::{
    Run,
    mock::server::{Answer, Request, Server, ok, redirect, response, status},
};

use crate::fixtures::{MANIFEST, Shop, Tar, download_source, names};

static ARCHIVE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    Tar::default()
        .file("data", "payload")
        .file("extra", "x")
        .gzip()
});

fn shop_for(server: &Server) -> Shop {
    Shop::new(&download_source(
        &[format!("{}/a.tgz", server.url)],
        &ARCHIVE,
    ))
}

fn impatient_lock(shop: &Shop) -> Command {
    let mut lock = shop.cli("lock demo");
    lock.env("ACPACK_STALL_SECONDS", "2");
    lock
}

fn cached(shop: &Shop) -> Vec<std::path::PathBuf> {
    fs::read_dir(shop.path("cache/acpack/downloads"))
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect()
}

fn half() -> Vec<u8> {
    let mut bytes = response(200, "", &ARCHIVE);
    bytes.truncate(bytes.len() - ARCHIVE.len() / 2);
    bytes
}

#[test]
fn a_passing_fault_is_retried() {
    let faults: [fn() -> Answer; 6] = [
        || status(429, "retry-after: 1\r\n"),
        || status(503, ""),
        || Answer::Bytes(half()),
        || Answer::Bytes(Vec::new()),
        || Answer::Stall(half()),
        || Answer::Stall(Vec::new()),
    ];
    std::thread::scope(|scope| {
        for fault in faults {
            scope.spawn(move || {
                let server = Server::start(move |request| {
                    if request.number == 0 {
                        fault()
                    } else {
                        ok(&ARCHIVE)
                    }
                });
                impatient_lock(&shop_for(&server)).run().ok();
                assert_eq!(server.requests().len(), 2);
            });
        }
    });
}

#[test]
fn a_lasting_fault_ends_with_its_cause_and_caches_nothing() {
    type Case = (fn(&Request) -> Answer, &'static str, usize);
    let cases: [Case; 5] = [
        (|_| status(429, "retry-after: 0\r\n"), "429", 4),
        (|_| Answer::Bytes(half()), "stopped after", 4),
        (|_| status(404, ""), "404", 1),
        (|_| ok(b"other bytes"), "not the pinned", 1),
        (|_| redirect("/again"), "redirected more than 10", 11),
    ];
    for (answer, cause, requests) in cases {
        let server = Server::start(answer);
        let shop = shop_for(&server);
        shop.lock().fails(1, cause).fails(1, "/a.tgz");
        assert_eq!(
            (server.requests().len(), cached(&shop).len()),
            (requests, 0),
            "{cause}"
        );
    }
}

#[test]
fn mirrors_are_tried_in_order() {
    let server = Server::start(|request| match request.path.as_str() {
        "/wrong" => ok(b"other bytes"),
        "/moved" => redirect("/good"),
        "/good" => ok(&ARCHIVE),
        _ => status(404, ""),
    });
    let urls = ["absent?token=hidden", "wrong", "moved", "unused"]
        .map(|path| format!("{}/{path}", server.url));
    Shop::new(&download_source(&urls, &ARCHIVE)).make();
    assert_eq!(server.requests().last().unwrap().path, "/good");
    let failed = Shop::new(&download_source(&urls[..2], &ARCHIVE))
        .lock()
        .fails(1, "404")
        .fails(1, "not the pinned");
    assert!(!failed.stderr.contains("hidden"));
}

#[test]
fn offline_uses_the_cache_alone_and_a_damaged_entry_is_fetched_again() {
    let server = Server::start(|_| ok(&ARCHIVE));
    let shop = shop_for(&server);
    shop.lock().ok();
    shop.run("build --candidate-providers=demo --offline").ok();
    shop.forget("store");
    fs::write(&cached(&shop)[0], "damaged").unwrap();
    shop.run("build --candidate-providers=demo --offline")
        .fails(1, "without --offline");
    assert_eq!(server.requests().len(), 1);
    shop.build().ok();
    assert_eq!(fs::read(&cached(&shop)[0]).unwrap(), *ARCHIVE);
}

#[test]
fn tls_trusts_ssl_cert_file_and_is_never_given_up() {
    let plain = Server::start(|_| ok(&ARCHIVE));
    let plain_url = plain.url.clone();
    let (server, certificate) = Server::start_tls(move |request| {
        if request.path == "/a.tgz" {
            ok(&ARCHIVE)
        } else {
            redirect(&plain_url)
        }
    });
    let shop = shop_for(&server);
    shop.lock().fails(1, "SSL_CERT_FILE");
    let trusting = || {
        shop.cli("lock demo")
            .env("SSL_CERT_FILE", shop.write("ca.pem", &certificate))
            .run()
    };
    trusting().ok();
    shop.forget("cache");
    shop.edit(MANIFEST, "a.tgz", "downgrade");
    trusting().fails(1, "redirected from HTTPS");
    assert!(plain.requests().is_empty());
}

#[test]
fn the_proxy_variables_count() {
    let (server, proxy) = (
        Server::start(|_| ok(&ARCHIVE)),
        Server::start(|_| status(403, "")),
    );
    let shop = shop_for(&server);
    shop.cli("lock demo")
        .env("HTTP_PROXY", &proxy.url)
        .run()
        .fails(1, "403");
    assert!(server.requests().is_empty() && !proxy.requests().is_empty());
    shop.cli("lock demo")
        .env("HTTP_PROXY", &proxy.url)
        .env("NO_PROXY", "127.0.0.1")
        .run()
        .ok();
}

#[test]
fn declared_files_lock_without_their_bytes_and_the_build_checks_them() {
    let server = Server::start(|_| ok(&ARCHIVE));
    let source = download_source(&[format!("{}/a.tgz", server.url)], &ARCHIVE);
    let declaring = |content: &[u8]| {
        format!(
            "{source}files.data = {{ digest = \"{}\", size = 7 }}",
            Digest::of(content)
        )
    };
    let shop = Shop::new(&declaring(b"PAYLOAD"));
    shop.lock().ok();
    assert!(server.requests().is_empty());
    shop.build()
        .fails(1, &format!("data is {}", Digest::of(b"payload")));
    shop.manifest(&declaring(b"payload"));
    shop.make();
    assert_eq!(names(&shop.files("demo")), ["agent", "data"]);
}

#[test]
fn npm_s_settings_do_not_bear_on_other_downloads() {
    let (server, proxy) = (
        Server::start(|_| ok(&ARCHIVE)),
        Server::start(|_| status(403, "")),
    );
    let shop = shop_for(&server);
    shop.write(
        "home/.npmrc",
        format!("registry=not a URL\nproxy={}", proxy.url),
    );
    shop.lock().ok();
}

#[test]
fn a_server_that_stays_silent_is_given_up() {
    let server = Server::start(|_| Answer::Stall(half()));
    let shop = shop_for(&server);
    shop.cli("lock demo")
        .env("ACPACK_STALL_SECONDS", "1")
        .run()
        .fails(1, "gave up after 4 attempts");
    assert!(cached(&shop).is_empty());
}
