//! `pack` against the real npm: with the same settings, both ask the same registry with the same login.

use std::{
    collections::BTreeSet, fs, net::TcpListener, os::unix::fs::symlink, process::Command, sync::Arc,
};

use acpack_tests::{
    Run,
    mock::server::{Server, status},
    tls,
};
use serde_json::json;

use crate::{fixtures::CatalogWorld, registry::Package};

const DEPENDENCY: &str = "[npm]\ndependencies.\"@corp/lib\" = \"1.0.0\"";

/// Settings, in which `{url}` stands for the private registry, `{key}` for it without its scheme,
/// `{pem}` for its certificate, `{json}` for that in quotes, and `{root}` for the world.
#[derive(Debug, Default)]
struct Case {
    files: &'static [(&'static str, &'static str)],
    variables: &'static [(&'static str, &'static str)],
    /// The `Authorization` that the private registry is to get.
    login: &'static str,
}

/// Two registries that have no package. Only the private one speaks TLS.
struct Scene {
    world: CatalogWorld,
    public: Server,
    private: Server,
    certificate: String,
}

impl Scene {
    fn new() -> Self {
        let (private, certificate) = Server::start_tls(|_| status(404, ""));
        Self::around(private, certificate)
    }

    fn around(private: Server, certificate: String) -> Self {
        let scene = Self {
            world: CatalogWorld::new(DEPENDENCY),
            public: Server::start(|_| status(404, "")),
            private,
            certificate,
        };
        scene.install_npm();
        scene.world.write("workspace/package.json", "{}");
        scene
            .world
            .write("workspace/inner/ca.pem", &scene.certificate);
        scene
    }

    /// Installs the real npm in the world, where it has a built-in file of the test's own.
    fn install_npm(&self) {
        let world = &self.world;
        let found = world.command("sh").args(["-c", "command -v npm"]).run();
        let script = fs::canonicalize(found.ok().trim()).unwrap();
        let real = script.ancestors().nth(2).unwrap();
        fs::create_dir_all(world.path("npm")).unwrap();
        // npm finds its folder from the real paths of its modules, so those are copied.
        for name in ["bin", "lib", "package.json"] {
            let mut copy = world.command("cp");
            copy.arg("-RL")
                .arg(real.join(name))
                .arg(world.path("npm"))
                .run()
                .ok();
        }
        symlink(real.join("node_modules"), world.path("npm/node_modules")).unwrap();
        fs::create_dir(world.path("bin")).unwrap();
        symlink(world.path("npm/bin/npm-cli.js"), world.path("bin/npm")).unwrap();
        self.write_built_in("");
    }

    /// The lowest place of all makes `public` the default.
    fn write_built_in(&self, more: &str) {
        let settings = format!(
            "registry={}\nupdate-notifier=false\nfetch-retries=0\n{more}",
            self.public.url
        );
        self.world.write("npm/npmrc", settings);
    }

    fn fill(&self, text: &str) -> String {
        let url = format!("{}/npm/", self.private.url);
        text.replace("{url}", &url)
            .replace("{key}", url.trim_start_matches("https:"))
            .replace("{host}", self.private.url.trim_start_matches("https:"))
            .replace("{pem}", &self.certificate)
            .replace("{json}", &json!(self.certificate).to_string())
            .replace("{root}", self.world.root().to_str().unwrap())
    }

    /// The logins with which the command asks the private registry for the package.
    fn logins_sent_by(&self, mut command: Command, case: &Case) -> BTreeSet<String> {
        let path = format!(
            "{}:/usr/local/bin:/usr/bin:/bin",
            self.world.path("bin").display()
        );
        command
            .env("PATH", path)
            // A request for any other host comes to the public registry too.
            .env("HTTPS_PROXY", &self.public.url)
            .env("NO_PROXY", "127.0.0.1,localhost")
            .env("PREFIX", self.world.path("prefix"))
            .current_dir(self.world.path("workspace/inner"));
        for (name, value) in case.variables {
            command.env(self.fill(name), self.fill(value));
        }
        let earlier = self.private.requests().len();
        let outcome = command.run().fails(1, "404");
        assert!(self.public.requests().is_empty(), "{case:?} {outcome:#?}");
        let mut logins = BTreeSet::new();
        for request in &self.private.requests()[earlier..] {
            assert!(request.path.starts_with("/npm/@corp"), "{}", request.path);
            logins.insert(
                request
                    .headers
                    .get("authorization")
                    .cloned()
                    .unwrap_or_default(),
            );
        }
        logins
    }

    /// Runs npm as the user would, npm as `pack lock` does, and `pack`'s own download.
    fn assert_all_agree(&self, case: &Case) {
        let world = &self.world;
        for (file, text) in case.files {
            match *file {
                "npm/npmrc" => self.write_built_in(&self.fill(text)),
                _ => drop(world.write(file, self.fill(text))),
            }
        }
        let expected = BTreeSet::from([case.login.to_owned()]);

        let mut npm = world.command(world.path("bin/npm"));
        npm.args(["view", "@corp/lib@1.0.0"]);
        assert_eq!(self.logins_sent_by(npm, case), expected, "npm: {case:?}");

        let lock = world.cli("lock demo");
        assert_eq!(self.logins_sent_by(lock, case), expected, "lock: {case:?}");

        let integrity = Package::bare("@corp/lib@1.0.0", json!({})).integrity();
        world.write_manifest(&format!(
            "[[source]]\nname = 'a'\nnpm = '@corp/lib@1.0.0'\nintegrity = '{integrity}'"
        ));
        let fetch = world.cli("lock demo");
        assert_eq!(
            self.logins_sent_by(fetch, case),
            expected,
            "fetch: {case:?}"
        );
    }
}

fn assert_all_agree(cases: &[Case]) {
    for case in cases {
        Scene::new().assert_all_agree(case);
    }
}

const WHOLE: &str = "@corp:registry={url}\n{key}:_authToken=s3cret\nca={json}";
const BEARER: &str = "Bearer s3cret";

#[test]
fn on_the_global_file_and_the_environment() {
    assert_all_agree(&[
        Case {
            files: &[("prefix/etc/npmrc", WHOLE)],
            login: BEARER,
            ..Case::default()
        },
        Case {
            variables: &[
                ("npm_config_@corp:registry", "{url}"),
                ("npm_config_{key}:_authToken", "s3cret"),
                ("NODE_EXTRA_CA_CERTS", "ca.pem"),
            ],
            login: BEARER,
            ..Case::default()
        },
    ]);
}

#[test]
#[ignore = "starts npm many times; run by .ci/run"]
fn on_where_the_files_are() {
    #[rustfmt::skip]
    let cases = [
        Case { files: &[("npm/npmrc", WHOLE)], variables: &[], login: BEARER },
        Case { files: &[("npm/npmrc", "globalconfig={root}/g"), ("g", WHOLE)], variables: &[], login: BEARER },
        Case { files: &[("home/.npmrc", "prefix=~/p"), ("home/p/etc/npmrc", WHOLE)], variables: &[], login: BEARER },
        Case { files: &[("g", WHOLE)], variables: &[("NPM_CONFIG_GLOBALCONFIG", "../../g")], login: BEARER },
        Case { files: &[("u", WHOLE)], variables: &[("Npm_Config_UserConfig", "{root}/u")], login: BEARER },
        Case {
            files: &[("workspace/.npmrc", "@corp:registry={url}"), ("home/.npmrc", "{key}:_authToken=s3cret")],
            variables: &[("npm_config_cafile", "ca.pem")],
            login: BEARER,
        },
    ];
    assert_all_agree(&cases);
}

/// Without a setting for it, the global file is beside the real Node, whatever stands for that on `PATH`.
#[test]
#[ignore = "copies Node; run by .ci/run"]
fn on_the_global_file_of_a_node_behind_a_shim() {
    let scene = Scene::new();
    let world = &scene.world;
    let node = world.command("node").args(["-p", "process.execPath"]).run();
    fs::create_dir_all(world.path("v20/bin")).unwrap();
    fs::copy(node.ok().trim(), world.path("v20/bin/node")).unwrap();
    world.write(
        "bin/node",
        scene.fill("#!/bin/sh\nexec {root}/v20/bin/node \"$@\"\n"),
    );
    scene.assert_all_agree(&Case {
        files: &[("v20/etc/npmrc", WHOLE)],
        variables: &[("PREFIX", "")],
        login: BEARER,
    });
}

#[test]
#[ignore = "starts npm many times; run by .ci/run"]
fn on_what_the_settings_mean() {
    const USER: &str = "home/.npmrc";
    const GLOBAL: (&str, &str) = ("prefix/etc/npmrc", WHOLE);
    const PAIR: &str = "Basic bWU6czNjcmV0";
    #[rustfmt::skip]
    let cases = [
        // Which place overrides which.
        Case { files: &[GLOBAL, (USER, "{key}:_authToken=user")], variables: &[], login: "Bearer user" },
        Case {
            files: &[(USER, WHOLE), ("workspace/.npmrc", "{key}:_authToken=project")],
            variables: &[("NPM_CONFIG_{key}:_authToken", "variable"), ("npm_config_ca", "{pem}")],
            login: "Bearer variable",
        },
        // Which registry and which login.
        Case { files: &[(USER, "scope=us\n@us:registry={url}\nca[]={json}\nca[]={json}")], variables: &[], login: "" },
        Case {
            files: &[GLOBAL, (USER, "{key}:_authToken=\n{key}:email=a@b\n{host}/np:_auth=no\n{host}/:_auth=bWU6czNjcmV0")],
            variables: &[],
            login: PAIR,
        },
        Case {
            files: &[(USER, "registry={url}\nca={json}\n{host}/:_authToken=no\n{host}/npm:username=me")],
            variables: &[("npm_config_{host}/npm:_password", "czNjcmV0")],
            login: PAIR,
        },
        Case { files: &[(USER, "registry={url}\nca={json}")], variables: &[("npm_config_@corp:registry", "")], login: "" },
        // The grammar.
        Case {
            files: &[GLOBAL, (USER, "\u{feff} {key}:_authToken = a\\;b\\c${UNSET?}\\${A}${A}${UNSET} # note\r\n")],
            variables: &[("A", "x;y")],
            login: "Bearer a;b\\c${A}x;y${UNSET}",
        },
        Case {
            files: &[GLOBAL, (USER, "${KEY}:_authToken='1#2'\r;{key}:_authToken=no\n[other]\n{key}:_authToken=no")],
            variables: &[("KEY", "{key}")],
            login: "Bearer 1#2",
        },
    ];
    assert_all_agree(&cases);
}

#[test]
#[ignore = "starts npm several times; run by .ci/run"]
fn on_a_client_certificate() {
    let client = rcgen::generate_simple_self_signed(["client".into()]).unwrap();
    let (config, certificate) = tls::for_one_client("127.0.0.1", client.cert.der().clone());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let private = Server::start_on(listener, Some(config), Arc::new(|_| status(404, "")));
    let scene = Scene::around(private, certificate);
    let world = &scene.world;
    world.write("client.pem", client.cert.pem());
    world.write("client.key", client.signing_key.serialize_pem());
    scene.assert_all_agree(&Case {
        files: &[
            ("prefix/etc/npmrc", WHOLE),
            (
                "home/.npmrc",
                "{key}:certfile={root}/client.pem\n{key}:keyfile={root}/client.key",
            ),
        ],
        variables: &[],
        login: BEARER,
    });

    world.write(
        "client.key",
        rcgen::KeyPair::generate().unwrap().serialize_pem(),
    );
    let mut fetch = world.cli("lock demo");
    fetch.env("npm_config_registry", scene.fill("{url}"));
    fetch.run().fails(1, "is not the certificate of the key");
}

/// npm passes over each of these, and asks its default registry.
#[test]
fn a_registry_that_is_written_wrongly_stops_the_lock() {
    let public = Server::start(|_| status(404, ""));
    let world = CatalogWorld::new(DEPENDENCY);
    for (file, line, cause) in [
        (
            "workspace/.npmrc",
            "${SCOPE}:registry=https://a.invalid",
            "by a variable",
        ),
        (
            "home/.npmrc",
            "@corp:registry https://a.invalid",
            ".npmrc:1: write a registry as KEY=URL",
        ),
        ("home/.npmrc", "@corp:registry=${UNSET}", "is not a URL"),
        ("home/.npmrc", "corp:registry=https://a.invalid", "KEY=URL"),
        ("home/.npmrc", "@corp=https://a.invalid", "KEY=URL"),
        (
            "home/.npmrc",
            "@corp/:registry=https://a.invalid",
            "KEY=URL",
        ),
    ] {
        world.write(file, line);
        let mut lock = world.cli("lock demo");
        lock.env("npm_config_registry", &public.url)
            .run()
            .fails(1, cause);
        world.write(file, "");
    }
    let mut lock = world.cli("lock demo");
    lock.env("npm_config_registry", &public.url)
        .env("npm_config_@our_corp:registry", "https://a.invalid")
        .run()
        .fails(1, "which is another scope");
    assert!(public.requests().is_empty());
}
