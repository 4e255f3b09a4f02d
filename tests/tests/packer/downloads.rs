//! Downloads, and the ways in which they fail.

use std::{fs, process::Command, sync::LazyLock};

use acpack_format::Digest;
use acpack_tests::{
    Run,
    mock::server::{Answer, Request, Server, ok, redirect, response, status},
};

use crate::{
    fixtures::{CatalogWorld, MANIFEST, download_source, names},
    tarball::Tar,
};

static ARCHIVE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    Tar::default()
        .file("data", "payload")
        .file("extra", "x")
        .gzip()
});

fn world_for(server: &Server) -> CatalogWorld {
    let url = format!("{}/a.tgz", server.url);
    CatalogWorld::new(&download_source(&[url], &ARCHIVE))
}

fn lock_with_short_timeout(world: &CatalogWorld) -> Command {
    let mut lock = world.cli("lock demo");
    lock.env("ACPACK_STALL_SECONDS", "2");
    lock
}

fn cached(world: &CatalogWorld) -> Vec<std::path::PathBuf> {
    let Ok(entries) = fs::read_dir(world.path("cache/acpack/downloads")) else {
        return Vec::new();
    };
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// A response that stops halfway through the archive.
fn half_response() -> Vec<u8> {
    let mut bytes = response(200, "", &ARCHIVE);
    bytes.truncate(bytes.len() - ARCHIVE.len() / 2);
    bytes
}

#[test]
fn a_passing_fault_is_retried() {
    let faults: [fn() -> Answer; 6] = [
        || status(429, "retry-after: 1\r\n"),
        || status(503, ""),
        || Answer::Bytes(half_response()),
        || Answer::Bytes(Vec::new()),
        || Answer::Stall(half_response()),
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
                lock_with_short_timeout(&world_for(&server)).run().ok();
                assert_eq!(server.requests().len(), 2);
            });
        }
    });
}

#[test]
fn a_lasting_fault_ends_with_its_cause_and_caches_nothing() {
    struct Case {
        answer: fn(&Request) -> Answer,
        cause: &'static str,
        requests: usize,
    }
    let cases = [
        Case {
            answer: |_| status(429, "retry-after: 0\r\n"),
            cause: "429",
            requests: 4,
        },
        Case {
            answer: |_| Answer::Bytes(half_response()),
            cause: "stopped after",
            requests: 4,
        },
        Case {
            answer: |_| status(404, ""),
            cause: "404",
            requests: 1,
        },
        Case {
            answer: |_| ok(b"other bytes"),
            cause: "not the pinned",
            requests: 1,
        },
        Case {
            answer: |_| redirect("/again"),
            cause: "redirected more than 10",
            requests: 11,
        },
    ];
    for case in cases {
        let cause = case.cause;
        let server = Server::start(case.answer);
        let world = world_for(&server);
        world.lock().fails(1, cause).fails(1, "/a.tgz");
        assert_eq!(server.requests().len(), case.requests, "{cause}");
        assert_eq!(cached(&world).len(), 0, "{cause}");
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
    CatalogWorld::new(&download_source(&urls, &ARCHIVE)).lock_and_build();
    assert_eq!(server.requests().last().unwrap().path, "/good");
    let failed = CatalogWorld::new(&download_source(&urls[..2], &ARCHIVE))
        .lock()
        .fails(1, "404")
        .fails(1, "not the pinned");
    assert!(!failed.stderr.contains("hidden"));
}

#[test]
fn offline_uses_the_cache_alone_and_a_damaged_entry_is_fetched_again() {
    let server = Server::start(|_| ok(&ARCHIVE));
    let world = world_for(&server);
    world.lock().ok();
    world.run("build --candidate-providers=demo --offline").ok();
    world.remove("store");
    fs::write(&cached(&world)[0], "damaged").unwrap();
    world
        .run("build --candidate-providers=demo --offline")
        .fails(1, "without --offline");
    assert_eq!(server.requests().len(), 1);
    world.build().ok();
    assert_eq!(fs::read(&cached(&world)[0]).unwrap(), *ARCHIVE);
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
    let world = world_for(&server);
    world.lock().fails(1, "SSL_CERT_FILE");
    let trusting = || {
        world
            .cli("lock demo")
            .env("SSL_CERT_FILE", world.write("ca.pem", &certificate))
            .run()
    };
    trusting().ok();
    world.remove("cache");
    world.edit(MANIFEST, "a.tgz", "downgrade");
    trusting().fails(1, "redirected from HTTPS");
    assert!(plain.requests().is_empty());
}

#[test]
fn the_proxy_variables_count() {
    let server = Server::start(|_| ok(&ARCHIVE));
    let proxy = Server::start(|_| status(403, ""));
    let world = world_for(&server);
    world
        .cli("lock demo")
        .env("HTTP_PROXY", &proxy.url)
        .run()
        .fails(1, "403");
    assert!(server.requests().is_empty());
    assert!(!proxy.requests().is_empty());
    world
        .cli("lock demo")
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
    let world = CatalogWorld::new(&declaring(b"PAYLOAD"));
    world.lock().ok();
    assert!(server.requests().is_empty());
    world
        .build()
        .fails(1, &format!("data is {}", Digest::of(b"payload")));
    world.write_manifest(&declaring(b"payload"));
    world.lock_and_build();
    assert_eq!(names(&world.files("demo")), ["agent", "data"]);
}

#[test]
fn npm_s_settings_do_not_bear_on_other_downloads() {
    let server = Server::start(|_| ok(&ARCHIVE));
    let proxy = Server::start(|_| status(403, ""));
    let world = world_for(&server);
    world.write(
        "home/.npmrc",
        format!("registry=not a URL\nproxy={}", proxy.url),
    );
    world.lock().ok();
}

#[test]
fn a_server_that_stays_silent_is_given_up() {
    let server = Server::start(|_| Answer::Stall(half_response()));
    let world = world_for(&server);
    world
        .cli("lock demo")
        .env("ACPACK_STALL_SECONDS", "1")
        .run()
        .fails(1, "gave up after 4 attempts");
    assert!(cached(&world).is_empty());
}
