//! Input past each stated limit of `pack` is refused, by a process that has little memory and
//! little time.

use std::{
    io::Write,
    os::unix::fs::symlink,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use acpack_format::{Digest, stored};
use acpack_tests::{
    Outcome, Run, World,
    mock::{
        Reply, Service,
        server::{Answer, Server, ok, status},
    },
};
use serde_json::{Value, json};
use tar::EntryType;

use crate::fixtures::{
    BUILD, HUGE, MANIFEST, capped, capped_with_more_time, inflate, lock, pack, write_provider,
};

fn header(path: &str, kind: EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_path(path).unwrap();
    header.set_entry_type(kind);
    header.set_mode(0o644);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

/// Zstandard frames, which expand to `bytes` that many times over.
fn repeated(bytes: &[u8], times: usize) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap().repeat(times)
}

/// Runs `pack` with little memory and little time.
fn capped_pack(world: &World, arguments: &[&str]) -> Outcome {
    capped(world, &pack(world, arguments)).run()
}

/// Locks `tiny`, with `more` in its manifest.
fn try_lock(world: &World, more: &str) -> Outcome {
    write_provider(world, more);
    capped_pack(world, &["lock", "tiny"])
}

/// Like [`try_lock`], with more processor time.
fn try_lock_with_more_time(world: &World, more: &str) -> Outcome {
    write_provider(world, more);
    capped_with_more_time(world, &pack(world, &["lock", "tiny"])).run()
}

/// A source at a path of the world.
fn source(world: &World, path: &str) -> String {
    format!(
        "[[source]]\nname = '{path}'\npath = '{}'\n",
        world.path(path).display()
    )
}

fn download(server: &Server) -> String {
    format!(
        "[[source]]\nname = 'a'\nurls = ['{}']\nintegrity = '{}'\n",
        server.url,
        Digest::of(b"")
    )
}

/// Announces a body of this length, and sends none of it.
fn announced_body(length: u64) -> Answer {
    Answer::Stall(format!("HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n").into())
}

fn import_part(part: &str, size: u64, content: &[u8]) -> Outcome {
    let world = World::new();
    let path = format!("v1/{}/{part}", Digest::of(b"").hex());
    world.write(
        "workspace/a.tar",
        [&header(&path, EntryType::Regular, size), content].concat(),
    );
    inflate(&world, "workspace/a.tar", HUGE + 4096);
    capped_pack(&world, &["import", "a.tar"])
}

fn import_closure(entries: &[Value]) -> Outcome {
    let json = serde_json::to_vec(entries).unwrap();
    import_part(stored::CLOSURE, json.len() as u64, &json)
}

#[test]
fn of_an_archive_of_a_pack() {
    for part in stored::PARTS {
        import_part(part, HUGE, b"").fails(1, "over the limit");
    }
    let file = |path: &str, size| {
        let sha256 = Digest::of(b"").hex();
        json!({ "path": path, "sha256": sha256, "size": size, "executable": false })
    };
    import_closure(&[file("a", HUGE)]).fails(1, "over the limit");
    import_closure(&[file(&"a".repeat(1025), 0)]).fails(1, "over the limit");
    import_closure(&[file(&"a".repeat(256), 0)]).fails(1, "over 255 bytes");
    import_closure(&[file(&["a"; 65].join("/"), 0)]).fails(1, "over 64 names");

    let world = World::new();
    world.write("workspace/a.tar", header("a", EntryType::XHeader, HUGE));
    inflate(&world, "workspace/a.tar", HUGE + 4096);
    capped_pack(&world, &["import", "a.tar"]).fails(1, "not a part of a stored pack");
    let folders = header("v1", EntryType::Directory, 0).repeat(33);
    capped(&world, &pack(&world, &["import", "-"]))
        .run_with_input(folders)
        .fails(1, "over 32 members");
}

#[test]
fn of_links_that_each_lengthen_the_way() {
    let link = |path: String, target: String| json!({ "path": path, "target": target });
    let mut entries = Vec::new();
    for number in 10..40 {
        let target = format!("a{}{}", number + 1, "/x".repeat(500));
        entries.push(link(format!("a{number}"), target));
    }
    // Each of these links leads through the whole chain above.
    for number in 1000..2000 {
        entries.push(link(format!("b{number}"), "a10".into()));
    }
    import_closure(&entries).fails(1, "leads through over");
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn of_the_entries_of_a_closure() {
    let entries: Vec<String> = (1_000_000..2_000_001)
        .map(|number| format!(r#"{{"path":"{number}","target":"a"}}"#))
        .collect();
    let json = format!("[{}]", entries.join(","));
    import_part(stored::CLOSURE, json.len() as u64, json.as_bytes())
        .fails(1, "over the limit of 1000000");
}

#[test]
fn of_the_files_of_a_catalog() {
    for file in [
        MANIFEST,
        "catalog/closures/tiny/pins.toml",
        "catalog/closures/tiny/files.toml",
        "catalog/manifests/tiny/files/agent",
    ] {
        let world = World::new();
        write_provider(&world, "");
        lock(&world);
        pack(&world, &BUILD).run().ok();
        inflate(&world, file, HUGE);
        capped_pack(&world, &BUILD).fails(1, "over the limit");
    }
    let world = World::new();
    inflate(&world, "workspace/agent.json", HUGE);
    capped_pack(&world, &["add", "a", "--acp-registry", "agent.json"]).fails(1, "over the limit");
}

#[test]
fn of_a_manifest() {
    let world = World::new();
    let sources: String = (0..257)
        .map(|number| source(&world, &number.to_string()))
        .collect();
    try_lock(&world, &sources).fails(1, "256 sources");
    let deeply_nested = format!("exclude = {}", "[".repeat(100_000));
    try_lock(&world, &deeply_nested).fails(1, "manifest.toml:3");
    let large_profile = format!("profile.home.a = '{}'", "a".repeat(1 << 20));
    try_lock(&world, &large_profile).fails(1, "the profile is over the limit");
    world.write(
        MANIFEST,
        format!("version = '{}'\nprofile.command = 'agent'", "1".repeat(129)),
    );
    capped_pack(&world, &["lock", "tiny"]).fails(1, "1 to 128");
}

#[test]
fn of_an_archive() {
    let world = World::new();
    for kind in [
        EntryType::Regular,
        EntryType::GNULongName,
        EntryType::XHeader,
    ] {
        world.write("a.tar", header("a", kind, HUGE));
        inflate(&world, "a.tar", 1 << 30);
        try_lock(&world, &source(&world, "a.tar")).fails(1, "the limit");
    }
    for (name, cause) in [
        ("a/".repeat(513), "limit of 1024"),
        ("a".repeat(256), "255 bytes"),
        ("a/".repeat(65), "64 names"),
    ] {
        let mut zip = zip::ZipWriter::new(std::fs::File::create(world.path("a.zip")).unwrap());
        zip.start_file(name + "a", zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(b"a").unwrap();
        zip.finish().unwrap();
        try_lock(&world, &source(&world, "a.zip")).fails(1, cause);
    }
}

#[test]
fn of_a_compressed_file() {
    let world = World::new();
    world.write("a.zst", repeated(&vec![b'#'; 16 << 20], 2560));
    let compressed = source(&world, "a.zst") + "file = 'a'\ndecompress = true";
    try_lock(&world, &compressed).fails(1, "expands past the limit");
}

#[test]
fn of_a_folder() {
    let world = World::new();
    for number in 0..40 {
        inflate(&world, &format!("large/{number}"), 1 << 30);
    }
    try_lock(&world, &source(&world, "large")).fails(1, "over the limit");
    world.write("chain/33", "");
    for number in 0..33 {
        let link = world.path(&format!("chain/{number}"));
        symlink((number + 1).to_string(), link).unwrap();
    }
    try_lock(&world, &source(&world, "chain")).fails(1, "the link 0 leads");
    world.write("winding/a", "");
    symlink("./".repeat(256) + "a", world.path("winding/link")).unwrap();
    try_lock(&world, &source(&world, "winding")).fails(1, "over 256 names");
}

#[test]
fn of_a_patched_file() {
    let world = World::new();
    inflate(&world, "folder/code", (256 << 20) + 1);
    let patch = "[[patch]]\npath = 'code'\nedit = [{ find = 'a', replace = 'b' }]";
    try_lock(&world, &(source(&world, "folder") + patch)).fails(1, "over the limit of 268435456");
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn of_the_entries_of_an_archive() {
    let world = World::new();
    world.write(
        "a.zst",
        repeated(&header("a", EntryType::Directory, 0).repeat(1000), 10_000),
    );
    try_lock_with_more_time(&world, &source(&world, "a.zst")).fails(1, "limit of 1000000 entries");
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn of_the_files_of_all_sources_together() {
    let world = World::new();
    let files: Vec<u8> = (0..20_000)
        .flat_map(|number| header(&number.to_string(), EntryType::Regular, 0))
        .collect();
    let path = world.write("a.zst", repeated(&files, 1));
    let path = path.display();
    let sources: String = (0..256)
        .map(|number| {
            format!("[[source]]\nname = '{number}'\ninto = '{number}'\npath = '{path}'\n")
        })
        .collect();
    try_lock_with_more_time(&world, &sources).fails(1, "limit of 1000000 files");
}

#[test]
fn of_a_download() {
    let huge = Server::start(|_| announced_body(HUGE));
    try_lock(&World::new(), &download(&huge)).fails(1, "over the limit");
    let circle = Server::start(|_| status(302, "location: /\r\n"));
    try_lock(&World::new(), &download(&circle)).fails(1, "more than 10 times");
}

#[test]
#[ignore = "writes 4 GiB; run by .ci/run"]
fn of_a_download_without_end() {
    let endless = Server::start(|_| Answer::Endless);
    try_lock_with_more_time(&World::new(), &download(&endless)).fails(1, "over the limit");
}

#[test]
fn of_npm() {
    let package = format!(
        "[[source]]\nname = 'a'\nnpm = 'a@1.0.0'\nintegrity = '{}'",
        Digest::of(b"")
    );
    let world = World::new();
    for answer in [|| announced_body(HUGE), || Answer::Endless] {
        let registry = Server::start(move |request| {
            if request.path == "/a" {
                answer()
            } else {
                status(404, "")
            }
        });
        world.write("home/.npmrc", format!("registry={}\n", registry.url));
        try_lock(&world, &package).fails(1, "over the limit of 268435456");
    }
    inflate(&world, "home/.npmrc", HUGE);
    try_lock(&world, &package).fails(1, "over the limit");
    inflate(&world, "catalog/closures/tiny/package-lock.json", HUGE);
    try_lock(&world, "npm.dependencies.a = '1.0.0'")
        .fails(1, "package-lock.json: it is over the limit");
}

#[test]
fn of_a_registry() {
    let layer = json!({
        "mediaType": "application/vnd.oci.image.layer.v1.tar",
        "digest": Digest::of(b""),
        "size": HUGE,
    });
    for manifest in [
        json!({ "layers": [layer] }),
        json!({ "layers": [], "padding": " ".repeat(5 << 20) }),
    ] {
        let world = World::new();
        let registry = Service::start(move |_| Reply::json(&manifest));
        capped_pack(&world, &["pull", &format!("{}/a", registry.url())]).fails(1, "limit");
    }
}

#[test]
fn of_a_token_service() {
    let world = World::new();
    let tokens = Server::start(|_| Answer::Endless);
    let registry = Server::start(move |_| {
        let challenge = format!("www-authenticate: Bearer realm=\"{}\"\r\n", tokens.url);
        status(401, &challenge)
    });
    capped_pack(&world, &["pull", &format!("{}/a", registry.url)])
        .fails(1, "over the limit of 1048576");
}

#[test]
fn of_the_annotations_of_a_push() {
    let world = World::new();
    let address = world.install_tiny();
    let registry = Server::start(|_| status(404, ""));
    let reference = format!("{}/a", registry.url);
    let long = format!("https://a.test/{}", "a".repeat(1024));
    for option in ["--source", "--revision"] {
        capped_pack(&world, &["push", &address, &reference, option, &long])
            .fails(1, "1 to 1024 bytes");
    }
    assert!(registry.requests().is_empty());
}

#[test]
fn of_a_probes_stderr() {
    let world = World::new();
    let agent = "#!/bin/sh\nhead -c 100000 /dev/zero | tr '\\0' a >&2\nprintf z >&2\n";
    let address = world.install_script(agent, json!({}));
    let outcome = capped_pack(&world, &["probe", &address, "--json"]).fails(1, "failed");
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(report["stderr"], "a".repeat(4095) + "z");
}

#[test]
fn of_downloads_at_once() {
    let under_way = AtomicUsize::new(0);
    let most = Arc::new(AtomicUsize::new(0));
    let most_seen = most.clone();
    let server = Server::start(move |request| {
        most_seen.fetch_max(under_way.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(Duration::from_millis(300));
        under_way.fetch_sub(1, SeqCst);
        ok(request.path.as_bytes())
    });
    let mut sources = String::new();
    for number in 0..30 {
        let url = format!("{}/{number}", server.url);
        let integrity = Digest::of(format!("/{number}").as_bytes());
        sources += &format!(
            "[[source]]\nname = '{number}'\nfile = '{number}'\nurls = ['{url}']\nintegrity = '{integrity}'\n"
        );
    }
    try_lock(&World::new(), &sources).ok();
    let most = most.load(SeqCst);
    assert!((2..=12).contains(&most), "{most}");
}
