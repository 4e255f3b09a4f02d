//! Input past each stated limit of `pack` is refused, by a process that has little memory and little time.

use acpack_format::{Digest, stored};
use acpack_tests::{
    Outcome, Run, World,
    mock::{Reply, Service},
};
use serde_json::{Value, json};

use crate::fixtures::{BUILD, HUGE, MANIFEST, capped, inflate, lock, pack, write_provider};

fn header(path: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_path(path).unwrap();
    header.set_entry_type(kind);
    header.set_mode(0o644);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn import_part(part: &str, size: u64, content: &[u8]) -> Outcome {
    let (world, path) = (World::new(), format!("v1/{}/{part}", Digest::of(b"").hex()));
    world.write("workspace/a.tar", [&header(&path, tar::EntryType::Regular, size), content].concat());
    inflate(&world, "workspace/a.tar", HUGE + 4096);
    capped(&world, &pack(&world, &["import", "a.tar"])).run()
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
    let file =
        |path: &str, size| json!({ "path": path, "sha256": Digest::of(b"").hex(), "size": size, "executable": false });
    import_closure(&[file("a", HUGE)]).fails(1, "over the limit");
    import_closure(&[file(&"a".repeat(1025), 0)]).fails(1, "over the limit");
    import_closure(&[file(&"a".repeat(256), 0)]).fails(1, "over 255 bytes");
    import_closure(&[file(&["a"; 65].join("/"), 0)]).fails(1, "over 64 names");

    let world = World::new();
    let folders = header("v1", tar::EntryType::Directory, 0).repeat(33);
    capped(&world, &pack(&world, &["import", "-"])).run_with_input(folders).fails(1, "over 32 members");
}

#[test]
fn of_links_that_each_lengthen_the_way() {
    let link = |path: String, target: String| json!({ "path": path, "target": target });
    let chain = (10..40).map(|at| link(format!("a{at}"), format!("a{}{}", at + 1, "/x".repeat(500))));
    let users = (1000..2000).map(|at| link(format!("b{at}"), "a10".into()));
    import_closure(&Vec::from_iter(chain.chain(users))).fails(1, "leads through over");
}

#[test]
#[ignore = "slow; run by .ci/run"]
fn of_the_entries_of_a_closure() {
    let entries = Vec::from_iter((1_000_000..2_000_001).map(|at| format!(r#"{{"path":"{at}","target":"a"}}"#)));
    let json = format!("[{}]", entries.join(","));
    import_part(stored::CLOSURE, json.len() as u64, json.as_bytes()).fails(1, "over the limit of 1000000");
}

#[test]
fn of_the_files_of_a_catalog() {
    for file in [MANIFEST, "catalog/closures/tiny/pins.toml", "catalog/closures/tiny/files.toml"] {
        let world = World::new();
        write_provider(&world, "");
        lock(&world);
        pack(&world, &BUILD).run().ok();
        inflate(&world, file, HUGE);
        capped(&world, &pack(&world, &BUILD)).run().fails(1, "over the limit");
    }
    let world = World::new();
    inflate(&world, "workspace/agent.json", HUGE);
    capped(&world, &pack(&world, &["add", "a", "--acp-registry", "agent.json"])).run().fails(1, "over the limit");
}

#[test]
fn of_sources() {
    let world = World::new();
    let locks = |more: &str| {
        write_provider(&world, more);
        capped(&world, &pack(&world, &["lock", "tiny"])).run()
    };
    let source = |name: &str| format!("[[source]]\nname = '{name}'\npath = '{}'\n", world.path(name).display());
    locks(&String::from_iter((0..257).map(|at| source(&at.to_string())))).fails(1, "256");
    locks(&format!("exclude = {}", "[".repeat(100_000))).fails(1, "manifest.toml:3");
    for kind in [tar::EntryType::Regular, tar::EntryType::GNULongName, tar::EntryType::XHeader] {
        world.write("a.tar", header("a", kind, HUGE));
        inflate(&world, "a.tar", 1 << 30);
        locks(&source("a.tar")).fails(1, "the limit");
    }
    inflate(&world, "folder/huge", HUGE);
    locks(&source("folder")).fails(1, "the limit");
}

#[test]
fn of_a_registry() {
    let layer =
        json!({ "mediaType": "application/vnd.oci.image.layer.v1.tar", "digest": Digest::of(b""), "size": HUGE });
    for manifest in [json!({ "layers": [layer] }), json!({ "layers": [], "padding": " ".repeat(5 << 20) })] {
        let (world, registry) = (World::new(), Service::start(move |_| Reply::json(&manifest)));
        capped(&world, &pack(&world, &["pull", &format!("{}/a", registry.url())])).run().fails(1, "limit");
    }
}
