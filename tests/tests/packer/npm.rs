//! npm packages from a registry of the test's own.

use std::fs;

use acpack_tests::{
    Run,
    mock::server::{Answer, Server, ok, redirect, status},
};
use serde_json::{Value, json};
use tar::EntryType;

use crate::{
    fixtures::{MANIFEST, Shop, Tar, names, tree},
    registry::{self, Package, locked_shop, use_registry},
};

/// One of each thing that real packages do.
fn awkward_packages() -> Vec<Package> {
    let top = json!({
        "bin": { "top": "cli.js" },
        "dependencies": { "@types/odd": "1.0.0", "bundled": "1.0.0", "renamed": "npm:real@2.0.0" },
        "bundleDependencies": ["bundled"],
        "optionalDependencies": { "glibc": "1.0.0", "musl": "1.0.0", "arm-mac": "1.0.0", "not-linux": "1.0.0" },
        "scripts": { "postinstall": "touch $HOME/script-ran" },
        "hasInstallScript": true,
    });
    let files = Tar::default()
        .file("package/cli.js", "#!/usr/bin/env node\r\nrun()\r\n")
        .program("package/helper", "helper");
    let files = files
        .header(EntryType::Directory, "package/lib", 0o666, 0, "")
        .file("package/lib/.gitignore", "ignored");
    let files = files
        .symlink("package/link", "cli.js")
        .file("package/node_modules/bundled/package.json", BUNDLED);
    let odd = Tar::default().file(
        "odd/package.json",
        r#"{"name":"@types/odd","version":"1.0.0"}"#,
    );
    vec![
        Package::new("top@1.0.0", top, files),
        Package {
            tarball: odd.gzip(),
            ..Package::bare("@types/odd@1.0.0", json!({}))
        },
        Package::bare("real@2.0.0", json!({})),
        Package::bare("glibc@1.0.0", json!({ "os": ["linux"], "libc": ["glibc"] })),
        Package::bare("musl@1.0.0", json!({ "os": ["linux"], "libc": ["musl"] })),
        Package::bare(
            "arm-mac@1.0.0",
            json!({ "os": ["darwin"], "cpu": ["arm64"], "dependencies": { "its-own": "1.0.0" } }),
        ),
        Package::bare("its-own@1.0.0", json!({})),
        Package::bare("not-linux@1.0.0", json!({ "os": ["!linux"] })),
    ]
}

const BUNDLED: &str = r#"{"name":"bundled","version":"1.0.0"}"#;

fn entries(packages: &[Package]) -> Value {
    let entry = |package: &Package| {
        (
            format!("node_modules/{}", package.name().replace("real", "renamed")),
            package.locked(),
        )
    };
    let mut entries: Value = packages.iter().map(entry).collect();
    entries["node_modules/top/node_modules/bundled"] =
        json!({ "version": "1.0.0", "inBundle": true });
    entries
}

fn simple() -> (Package, Shop) {
    let top = Package::bare("top@1.0.0", json!({}));
    let shop = locked_shop(json!({ "node_modules/top": top.locked() }), "");
    (top, shop)
}

#[test]
fn each_target_gets_its_own_packages_with_no_npm_and_no_script() {
    let packages = awkward_packages();
    let (server, shop) = (
        registry::start(&packages, "", None),
        locked_shop(entries(&packages), ""),
    );
    use_registry(&shop, &server);
    assert!(
        shop.cli("lock demo")
            .env("PATH", "")
            .run()
            .fails(0, "install script")
            .stderr
            .contains("top@1.0.0")
    );
    shop.forget("cache");
    shop.cli("build --candidate-providers=demo --target all")
        .env("PATH", "")
        .run()
        .ok();
    assert!(!shop.path("home/script-ran").exists());

    let always = ["@types/odd", "renamed", "top/node_modules/bundled", "top"];
    for (target, own) in [
        ("linux-x64", &["glibc"][..]),
        ("darwin-x64", &["not-linux"]),
        ("darwin-arm64", &["arm-mac", "its-own", "not-linux"]),
    ] {
        let files = shop.files(&format!("demo --target {target}"));
        let found = names(&files).into_iter().filter_map(|path| {
            path.strip_prefix("node_modules/")?
                .strip_suffix("/package.json")
        });
        let (common, particular): (Vec<_>, Vec<_>) = found.partition(|name| always.contains(name));
        assert_eq!((common, particular), (always.to_vec(), own.to_vec()));
        assert_eq!(files["node_modules/.bin/top"], "-> ../top/cli.js");
        assert_eq!(
            files["node_modules/top/cli.js"],
            "*#!/usr/bin/env node\nrun()\r\n"
        );
        assert_eq!(files["node_modules/top/helper"], "*helper");
    }
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn the_files_are_those_that_npm_installs_and_the_lock_names_no_registry() {
    let server = registry::start(&awkward_packages(), "", None);
    let shop = Shop::new("[npm.dependencies]\ntop = \"1.0.0\"");
    use_registry(&shop, &server);
    shop.make();
    assert!(
        !shop
            .read("catalog/closures/demo/package-lock.json")
            .contains("127.0.0.1")
    );
    let installed = shop.path("catalog/closures/demo");
    shop.command("npm")
        .args(["ci", "--ignore-scripts"])
        .current_dir(&installed)
        .run()
        .ok();
    fs::remove_file(installed.join("node_modules/.package-lock.json")).unwrap();
    shop.files("demo");
    assert_eq!(
        tree(&shop.path("out/node_modules")),
        tree(&installed.join("node_modules"))
    );
    assert!(!shop.path("home/script-ran").exists());
}

#[test]
fn a_failed_optional_download_for_the_target_is_an_error() {
    let packages = awkward_packages();
    let served: Vec<_> = packages
        .iter()
        .filter(|package| package.name() != "glibc")
        .cloned()
        .collect();
    let (server, shop) = (
        registry::start(&served, "", None),
        locked_shop(entries(&packages), ""),
    );
    use_registry(&shop, &server);
    shop.run("lock demo --target darwin-x64").ok();
    shop.run("lock demo --target linux-x64")
        .fails(1, "cannot fetch glibc@1.0.0");
    shop.edit(MANIFEST, "[npm]", "[npm]\nomit = [\"glibc\"]");
    shop.run("lock demo --target linux-x64").ok();
}

#[test]
fn a_platform_package_that_npm_dropped_from_the_lock_is_an_error() {
    let top = Package::bare(
        "top@1.0.0",
        json!({ "optionalDependencies": { "top-darwin-x64": "1.0.0" } }),
    );
    let shop = locked_shop(json!({ "node_modules/top": top.locked() }), "");
    shop.run("lock demo --target darwin-x64")
        .fails(1, "lacks top-darwin-x64");
}

#[test]
fn a_replacement_needs_the_exact_tuple() {
    let packages = ["top@1.0.0", "top@1.0.1"].map(|id| Package::bare(id, json!({})));
    let server = registry::start(&packages, "", None);
    let replacing = |id: &str, integrity: String| {
        let new = format!(
            "new = {{ package = \"top@1.0.1\", integrity = \"{}\" }}",
            packages[1].integrity()
        );
        let table = format!(
            "[[npm.replace]]\nold = {{ package = \"{id}\", integrity = \"{integrity}\" }}\n{new}"
        );
        let shop = locked_shop(json!({ "node_modules/top": packages[0].locked() }), &table);
        use_registry(&shop, &server);
        shop
    };
    replacing("top@1.0.0", packages[1].integrity())
        .lock()
        .fails(1, "[[npm.replace]] expects");
    replacing("top@0.9.0", packages[0].integrity())
        .lock()
        .fails(1, "has no top@0.9.0");
    let shop = replacing("top@1.0.0", packages[0].integrity());
    shop.make();
    assert!(shop.files("demo")["node_modules/top/package.json"].contains("1.0.1"));
}

#[test]
fn changed_dependencies_make_the_lock_stale() {
    let (top, shop) = simple();
    use_registry(&shop, &registry::start(&[top], "", None));
    shop.make();
    shop.edit(MANIFEST, "1.0.0", "1.0.1");
    shop.run("lock demo --check")
        .fails(1, "the npm dependencies have changed");
    shop.build().fails(1, "the npm dependencies have changed");
    shop.cli("lock demo")
        .env("PATH", "")
        .run()
        .fails(1, "needs npm on PATH");
}

#[test]
fn a_scope_has_its_own_registry_token_and_tarball_paths() {
    let top = Package::bare(
        "top@1.0.0",
        json!({ "dependencies": { "@corp/lib": "1.0.0" } }),
    );
    let private = Package::bare("@corp/lib@1.0.0", json!({}));
    let shop = locked_shop(
        json!({ "node_modules/top": top.locked(), "node_modules/@corp/lib": private.locked() }),
        "",
    );
    let (public, corp) = (
        registry::start(&[top], "", None),
        registry::start(&[private], "/files", Some("s3cret")),
    );
    shop.write(
        "home/.npmrc",
        format!(
            "registry = {}\r\n{}/:_authToken=${{TOKEN}}\r\n",
            corp.url,
            &corp.url[5..]
        ),
    );
    shop.write(
        "workspace/.npmrc",
        format!("; ours\n@corp:registry={}", corp.url),
    );
    let lock = |token: &str| {
        shop.cli("lock demo")
            .env("npm_config_registry", &public.url)
            .env("TOKEN", token)
            .run()
    };
    assert!(
        !lock("wr0ng")
            .fails(1, "token in .npmrc")
            .stderr
            .contains("wr0ng")
    );
    lock("s3cret").ok();
    assert!(
        public
            .requests()
            .iter()
            .all(|request| !request.headers.contains_key("authorization"))
    );
}

#[test]
fn the_working_directorys_npmrc_gets_at_no_secret_unless_it_is_named() {
    let (top, shop) = simple();
    let server = registry::start(&[top], "", Some("s3cret"));
    let lock = |settings: &str, named: &str| {
        shop.write("workspace/.npmrc", settings);
        shop.cli("lock demo")
            .env("TOKEN", "s3cret")
            .env("npm_config_userconfig", named)
            .env_remove("npm_config_registry")
            .run()
    };
    let with_token = format!(
        "registry={}\n{}/:_authToken=${{TOKEN}}\n",
        server.url,
        &server.url[5..]
    );
    lock(&with_token, "").fails(1, "npm_config_userconfig");
    for registry in [
        &format!("{}/${{TOKEN}}", server.url),
        "http://a.invalid",
        "http://a.invalid;@localhost/",
    ] {
        lock(&format!("registry={registry}"), "").fails(1, "by a variable or without HTTPS");
    }
    assert!(
        server
            .requests()
            .iter()
            .all(|it| !it.headers.contains_key("authorization") && !it.path.contains("s3cret"))
    );
    lock(&with_token, ".npmrc").ok();
}

#[test]
fn npm_and_pack_take_the_same_registry_from_the_working_directory() {
    let top = Package::bare("top@1.0.0", json!({}));
    let (own, other) = (
        registry::start(&[top], "", Some("s3#;t")),
        registry::start(&[], "", None),
    );
    let (url, host) = (&own.url, &own.url[5..]);
    let commented = format!(
        "\"registry\" = {url} # ours\r\n@a:always-auth=true\r\n{host}/:_authToken='s3#;t' ; $5"
    );
    let by_variable = &format!("registry={url}\n{host}/:_authToken=${{TOKEN}}");
    for (file, settings, named) in [
        ("workspace/.npmrc", &commented, ""),
        ("workspace/.npmrc", by_variable, ".npmrc"),
        ("home/work", by_variable, "~/work"),
    ] {
        let shop = Shop::new("[npm]\ndependencies.top = \"1.0.0\"");
        shop.write(file, settings);
        let global = shop.write("home/global", format!("registry={}", other.url));
        let mut lock = shop.cli("lock demo");
        lock.env("npm_config_globalconfig", global)
            .env("npm_config_userconfig", named)
            .env("TOKEN", "s3#;t");
        lock.env_remove("npm_config_registry").run().ok();
    }
    assert!(other.requests().is_empty());
}

#[test]
fn a_tarball_that_the_working_directorys_registry_names_over_plain_http_gets_no_token() {
    let (top, shop) = simple();
    let other = Server::start(move |_| ok(&top.tarball));
    let packument = json!({ "versions": { "1.0.0": { "dist": { "tarball": format!("{}/top.tgz", other.url) } } } });
    let own = Server::start(move |request| match &*request.path {
        "/top" => ok(packument.to_string().as_bytes()),
        _ => status(404, ""),
    });
    shop.write(
        "home/.npmrc",
        format!("{}/:_authToken=s3cret", &other.url[5..]),
    );
    shop.write("workspace/.npmrc", format!("registry={}", own.url));
    shop.lock().ok();
    assert!(matches!(&other.requests()[..], [only] if !only.headers.contains_key("authorization")));
}

#[test]
fn a_token_does_not_follow_a_redirect_to_another_origin() {
    let (top, shop) = simple();
    let elsewhere = Server::start(move |_| ok(&top.tarball));
    let url = elsewhere.url.clone();
    let server =
        Server::start(move |request| redirect(if request.path == "/own" { &url } else { "/own" }));
    shop.write(
        "home/.npmrc",
        format!(
            "registry={}\n{}/:_authToken=s3cret\n",
            server.url,
            &server.url[5..]
        ),
    );
    shop.lock().ok();
    let sent = |server: &Server| {
        server
            .requests()
            .into_iter()
            .map(|mut request| request.headers.remove("authorization"))
            .collect::<Vec<_>>()
    };
    assert_eq!(sent(&server), vec![Some("Bearer s3cret".to_owned()); 2]);
    assert_eq!(sent(&elsewhere), [None]);
}

#[test]
fn the_cafile_of_the_users_own_npmrc_counts() {
    let (top, shop) = simple();
    let (server, certificate) = Server::start_tls(move |_| ok(&top.tarball));
    use_registry(&shop, &server);
    let registry = shop.read("home/.npmrc");
    shop.write("home/our ca.pem", certificate);
    shop.write("workspace/.npmrc", "cafile=~/our ca.pem");
    shop.lock().fails(1, "private authority");
    shop.write("home/.npmrc", format!("{registry}cafile=~"));
    shop.lock().fails(1, "cannot read npm's cafile");
    for line in [
        "cafile = \"${HOME}/our ca.pem\"\r\n",
        "cafile=absent\ncafile=~/our ca.pem",
    ] {
        shop.forget("cache");
        shop.write("home/.npmrc", format!("{registry}{line}"));
        shop.lock().ok();
    }
}

#[test]
fn the_proxy_of_the_users_own_npmrc_counts_but_for_its_exceptions() {
    let (top, shop) = simple();
    let (server, proxy) = (
        registry::start(&[top], "", None),
        Server::start(|_| status(403, "")),
    );
    use_registry(&shop, &server);
    let registry = shop.read("home/.npmrc");
    let lock = |settings: &str, no_proxy: &str| {
        shop.forget("cache");
        shop.write("home/.npmrc", format!("{registry}{settings}"));
        shop.cli("lock demo").env("NO_PROXY", no_proxy).run()
    };
    let url = proxy.url.replace("//", "//me:p%40ss@");
    for key in ["proxy", "https-proxy"] {
        assert!(
            !lock(&format!("{key}={url}/"), "")
                .fails(1, "403")
                .stderr
                .contains("p%40ss")
        );
    }
    let garbled = Server::start(|_| Answer::Bytes(b"not HTTP\r\n\r\n".into()));
    lock(&format!("proxy={}", garbled.url), "")
        .fails(1, &format!("through the proxy 127.0.0.1:{}", garbled.port));
    assert!(server.requests().is_empty());
    assert_eq!(
        proxy.requests()[0].headers["proxy-authorization"],
        "Basic bWU6cEBzcw=="
    );
    lock(&format!("proxy={url}\nnoproxy=a.test, 127.0.0.1"), "").ok();
    lock(&format!("proxy={url}"), "127.0.0.1").ok();
    lock(
        &format!("proxy={url}\nnoproxy[]=127.0.0.1\nnoproxy[]=a.test"),
        "",
    )
    .ok();
    shop.forget("cache");
    shop.cli("lock demo")
        .env("npm_config_proxy", "false")
        .run()
        .ok();
    shop.write("workspace/.npmrc", format!("proxy={url}"));
    lock("proxy=null\nhttps-proxy=false", "").ok();
}
