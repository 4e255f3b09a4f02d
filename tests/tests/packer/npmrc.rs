//! npm's settings: registries, tokens, certificate authorities and proxies.

use acpack_tests::{
    Run,
    mock::server::{Answer, Server, ok, redirect, status},
};
use deno_npmrc::NPM_DEFAULT_REGISTRY;
use serde_json::json;

use crate::{
    fixtures::CatalogWorld,
    registry::{self, Package, locked_world, single_dependency, use_registry},
};

/// The key under which an `.npmrc` holds the token for `server`.
fn token_key(server: &Server) -> String {
    let without_scheme = server.url.split_once(':').unwrap().1;
    format!("{without_scheme}/:_authToken")
}

#[test]
fn a_scope_has_its_own_registry_token_and_tarball_paths() {
    let top = Package::bare(
        "top@1.0.0",
        json!({ "dependencies": { "@corp/lib": "1.0.0" } }),
    );
    let private = Package::bare("@corp/lib@1.0.0", json!({}));
    let world = locked_world(
        json!({ "node_modules/top": top.locked(), "node_modules/@corp/lib": private.locked() }),
        "",
    );
    let public = registry::start(&[top], "", None);
    let corp = registry::start(&[private], "/files", Some("s3cret"));
    let settings = format!(
        "registry = {}\r\n{}=${{TOKEN}}\r\n",
        corp.url,
        token_key(&corp)
    );
    world.write("home/.npmrc", settings);
    world.write(
        "workspace/.npmrc",
        format!("; ours\n@corp:registry={}", corp.url),
    );
    let lock = |token: &str| {
        world
            .cli("lock demo")
            .env("npm_config_registry", &public.url)
            .env("TOKEN", token)
            .run()
    };
    let refused = lock("wr0ng").fails(1, "token in .npmrc");
    assert!(!refused.stderr.contains("wr0ng"));
    lock("s3cret").ok();
    for request in public.requests() {
        assert!(!request.headers.contains_key("authorization"));
    }
}

#[test]
fn the_working_directorys_npmrc_gets_at_no_secret_unless_it_is_named() {
    let (top, world) = single_dependency();
    let server = registry::start(&[top], "", Some("s3cret"));
    let lock = |settings: &str, named: &str| {
        world.write("workspace/.npmrc", settings);
        world
            .cli("lock demo")
            .env("TOKEN", "s3cret")
            .env("npm_config_userconfig", named)
            .env_remove("npm_config_registry")
            .run()
    };
    let with_token = format!(
        "registry={}\n{}=${{TOKEN}}\n",
        server.url,
        token_key(&server)
    );
    lock(&with_token, "").fails(1, "npm_config_userconfig");
    for registry in [
        &format!("{}/${{TOKEN}}", server.url),
        "http://a.invalid",
        "http://a.invalid;@localhost/",
    ] {
        lock(&format!("registry={registry}"), "").fails(1, "by a variable or without HTTPS");
    }
    for request in server.requests() {
        assert!(!request.headers.contains_key("authorization"));
        assert!(!request.path.contains("s3cret"));
    }
    lock(&with_token, ".npmrc").ok();
}

#[test]
fn npm_and_pack_take_the_same_registry_from_the_working_directory() {
    let top = Package::bare("top@1.0.0", json!({}));
    let own = registry::start(&[top], "", Some("s3#;t"));
    let other = registry::start(&[], "", None);
    let url = &own.url;
    let key = token_key(&own);
    let commented =
        format!("\"registry\" = {url} # ours\r\n@a:always-auth=true\r\n{key}='s3#;t' ; $5");
    let by_variable = &format!("registry={url}\n{key}=${{TOKEN}}");
    for (file, settings, named) in [
        ("workspace/.npmrc", &commented, ""),
        ("workspace/.npmrc", by_variable, ".npmrc"),
        ("home/work", by_variable, "~/work"),
    ] {
        let world = CatalogWorld::new("[npm]\ndependencies.top = \"1.0.0\"");
        world.write(file, settings);
        let global = world.write(
            "home/global",
            format!("registry={}\n{key}=older", other.url),
        );
        let mut lock = world.cli("lock demo");
        lock.env("npm_config_globalconfig", global)
            .env("npm_config_userconfig", named)
            .env("TOKEN", "s3#;t");
        lock.env_remove("npm_config_registry").run().ok();
    }
    assert!(other.requests().is_empty());
}

#[test]
fn the_working_directory_chooses_no_registry_that_the_user_does_not_know() {
    let private = Package::bare("@corp/lib@1.0.0", json!({}));
    let source = format!(
        "[[source]]\nname = 'a'\nnpm = '@corp/lib@1.0.0'\nintegrity = '{}'",
        private.integrity()
    );
    let corp = registry::start(&[private], "", None);
    let other = registry::start(&[], "", None);
    let world = CatalogWorld::new("");
    let lock = |user: &str, project: &str| {
        let fill = |text: &str| {
            text.replace("CORP", &corp.url)
                .replace("OTHER", &other.url)
                .replace("LOGIN", &token_key(&other))
        };
        world.write("home/.npmrc", fill(user));
        world.write("workspace/.npmrc", fill(project));
        let mut lock = world.cli("lock demo");
        lock.env("HTTPS_PROXY", &other.url)
            .env("NO_PROXY", "127.0.0.1")
            .env_remove("npm_config_registry")
            .run()
    };
    let public = NPM_DEFAULT_REGISTRY;
    for manifest in ["[npm]\ndependencies.\"@corp/lib\" = \"1.0.0\"", &source] {
        world.write_manifest(manifest);
        for (user, project) in [
            ("registry=CORP", "registry=OTHER"),
            ("registry=CORP", "@corp:registry=OTHER\nLOGIN=planted"),
            ("registry=CORP", "scope=a\n@a:registry=OTHER"),
            ("registry=CORP\nLOGIN=a", "@corp:registry=OTHER/stranger"),
            (
                "registry=OTHER\n@corp:registry=CORP",
                "@corp:registry=OTHER",
            ),
            (
                &format!("registry=CORP\n@a:registry={public}"),
                &format!("@corp:registry={public}"),
            ),
        ] {
            lock(user, project).fails(1, "your own npm settings do not");
        }
    }
    // A download is not held up by the registry of another scope.
    lock("registry=CORP", "registry=CORP/\n@a:registry=OTHER").ok();
    assert!(other.requests().is_empty());
}

#[test]
fn a_tarball_that_a_registry_names_over_plain_http_gets_no_token() {
    let (top, world) = single_dependency();
    let other = Server::start(move |_| ok(&top.tarball));
    let tarball = format!("{}/top.tgz", other.url);
    let packument = json!({ "versions": { "1.0.0": { "dist": { "tarball": tarball } } } });
    let own = Server::start(move |request| match &*request.path {
        "/top" => ok(packument.to_string().as_bytes()),
        _ => status(404, ""),
    });
    let settings = format!("registry={}\n{}=s3cret", own.url, token_key(&other));
    world.write("home/.npmrc", settings);
    world.lock().ok();
    let requests = other.requests();
    assert_eq!(requests.len(), 1);
    assert!(!requests[0].headers.contains_key("authorization"));
}

/// Has npm resolve `top` from a registry that speaks TLS and gives `answer` for it. The user has a token for that
/// registry, and one for `plain`, which must be asked and must get neither.
fn resolve_by_way_of(plain: &Server, answer: impl Fn() -> Answer + Send + Sync + 'static) {
    let (registry, certificate) = Server::start_tls(move |_| answer());
    let world = CatalogWorld::new("[npm]\ndependencies.top = \"1.0.0\"");
    let settings = [
        format!("registry={}", registry.url),
        format!("cafile={}", world.write("home/ca", certificate).display()),
        format!("{}=s3cret", token_key(&registry)),
        format!("{}=0ther", token_key(plain)),
    ];
    world.write("home/.npmrc", settings.join("\n"));
    let mut lock = world.cli("lock demo");
    lock.env_remove("npm_config_registry")
        .run()
        .fails(1, "npm cannot resolve");
    assert_eq!(
        registry.requests()[0].headers["authorization"],
        "Bearer s3cret"
    );
    assert!(!plain.requests().is_empty());
    for request in plain.requests() {
        assert_eq!(request.headers.get("authorization"), None);
    }
}

#[test]
fn npm_sends_no_token_to_a_plain_url_that_a_package_names() {
    let plain = Server::start(|_| status(404, ""));
    let dependencies = json!({ "inner": format!("{}/inner.tgz", plain.url) });
    let top = json!({ "name": "top", "version": "1.0.0", "dependencies": dependencies });
    let packument = json!({ "name": "top", "versions": { "1.0.0": top } });
    resolve_by_way_of(&plain, move || ok(packument.to_string().as_bytes()));
}

#[test]
fn npm_sends_no_token_along_a_redirect_to_plain_http() {
    let plain = Server::start(|_| status(404, ""));
    let url = format!("{}/top", plain.url);
    resolve_by_way_of(&plain, move || redirect(&url));
}

#[test]
fn a_token_does_not_follow_a_redirect_to_another_origin() {
    let (top, world) = single_dependency();
    let elsewhere = Server::start(move |_| ok(&top.tarball));
    let url = elsewhere.url.clone();
    let server =
        Server::start(move |request| redirect(if request.path == "/own" { &url } else { "/own" }));
    let settings = format!("registry={}\n{}=s3cret\n", server.url, token_key(&server));
    world.write("home/.npmrc", settings);
    world.lock().ok();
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
    let (top, world) = single_dependency();
    let (server, certificate) = Server::start_tls(move |_| ok(&top.tarball));
    use_registry(&world, &server);
    let registry = world.read("home/.npmrc");
    world.write("home/our ca.pem", certificate);
    world.write("workspace/.npmrc", "cafile=~/our ca.pem");
    world.lock().fails(1, "private authority");
    world.write("home/.npmrc", format!("{registry}cafile=~"));
    world.lock().fails(1, "cannot read npm's cafile");
    for line in [
        "cafile = \"${HOME}/our ca.pem\"\r\n",
        "cafile=absent\ncafile=~/our ca.pem",
    ] {
        world.remove("cache");
        world.write("home/.npmrc", format!("{registry}{line}"));
        world.lock().ok();
    }
}

#[test]
fn the_proxy_of_the_users_own_npmrc_counts_but_for_its_exceptions() {
    let (top, world) = single_dependency();
    let server = registry::start(&[top], "", None);
    let proxy = Server::start(|_| status(403, ""));
    use_registry(&world, &server);
    let registry = world.read("home/.npmrc");
    let lock = |settings: &str, no_proxy: &str| {
        world.remove("cache");
        world.write("home/.npmrc", format!("{registry}{settings}"));
        world.cli("lock demo").env("NO_PROXY", no_proxy).run()
    };
    let url = proxy.url.replace("//", "//me:p%40ss@");
    for key in ["proxy", "https-proxy"] {
        let refused = lock(&format!("{key}={url}/"), "").fails(1, "403");
        assert!(!refused.stderr.contains("p%40ss"));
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
    let with_list = format!("proxy={url}\nnoproxy[]=127.0.0.1\nnoproxy[]=a.test");
    lock(&with_list, "").ok();
    world.remove("cache");
    world
        .cli("lock demo")
        .env("npm_config_proxy", "false")
        .run()
        .ok();
    world.write("workspace/.npmrc", format!("proxy={url}"));
    lock("proxy=null\nhttps-proxy=false", "").ok();
}

#[test]
fn a_refusal_says_which_token_was_sent() {
    let (top, world) = single_dependency();
    let server = registry::start(&[top], "", Some("s3cret"));
    let key = token_key(&server);
    let lock = |user: &str, project: &str| {
        world.write("home/.npmrc", format!("registry={}\n{user}", server.url));
        world.write("workspace/.npmrc", project);
        world.lock()
    };
    let variable = format!("{key}=${{ABSENT_TOKEN}}");
    for (user, cause) in [
        (format!("{key}=wr0ng"), "; a token was sent"),
        (format!("{key}="), "no token was sent"),
        (format!("http:{key}=s3cret"), &format!("as {key}=TOKEN")),
        (variable.clone(), "variable ABSENT_TOKEN, which is not set"),
    ] {
        let refused = lock(&user, "").fails(1, cause);
        assert!(!refused.stderr.contains("project"), "{refused:?}");
    }
    lock("", &variable).fails(1, "project's .npmrc was left out");
}

#[test]
#[ignore = "needs npm; run by .ci/run"]
fn a_refusal_of_npm_names_the_token_that_was_left_out() {
    let (top, world) = single_dependency();
    let server = registry::start(&[top], "", Some("s3cret"));
    registry::use_registry(&world, &server);
    world.write(
        "workspace/.npmrc",
        format!("{}=${{TOKEN}}", token_key(&server)),
    );
    world
        .run("add other --npm top")
        .fails(1, "project's .npmrc was left out");
}
