//! Credentials of a vendor that gives each customer a host.

use acpack_format::Catalog;
use acpack_tests::{
    Run, World,
    mock::{Reply, Service},
    own_network,
};
use serde_json::json;

use crate::{checks, manifest};

const KEY: &str = "the-real-key-5f81c2d9";

#[test]
fn no_providers_key_goes_to_a_host_that_a_stranger_can_have() {
    let vendors_own = ["cursor.sh", "githubcopilot.com"];
    for provider in Catalog::BuiltIn.providers().unwrap() {
        for (name, credential) in manifest::profile(provider.as_str()).credentials {
            for scope in &credential.hosts {
                let is_open = scope.host.wildcard && credential.subdomain.is_none();
                assert!(
                    !is_open || vendors_own.contains(&scope.host.host.as_str()),
                    "{name} of {provider} goes to {scope}"
                );
            }
        }
    }
}

#[test]
fn a_key_goes_only_to_the_subdomain_that_the_caller_names() {
    own_network(|| {
        let world = World::new();
        let credential =
            json!({ "header": "x-key", "hosts": ["*.cloud.test/v1/"], "subdomain": "RESOURCE" });
        let profile = json!({ "credentials": { "KEY": credential } });
        let pack = world.install_script("#!/bin/sh\n", profile);
        let launch = |options: &[&str], script: &str| {
            let options = [&["--bind=KEY"], options].concat();
            let mut launcher = world.shell(&pack, "auto", &options, script);
            launcher.env("KEY", KEY).run()
        };

        let vendor = Service::start(|_| Reply::empty(200));
        let endpoint = format!("--endpoint=team.cloud.test={}", vendor.url());
        let script = r#"for name in team stranger a.team; do
            curl -s -m 20 -w '%{http_connect} ' -H "x-key: $KEY" "https://$name.cloud.test/v1/chat"
        done; true"#;
        let options = ["--env=RESOURCE=stranger", "--env=RESOURCE=Team", &endpoint];
        assert_eq!(launch(&options, script).ok(), "200 403 403 ");
        assert_eq!(vendor.requests()[0].headers["x-key"], KEY);

        launch(&[], "true").refused("--env RESOURCE=NAME");
        for value in ["", "*", "team.cloud.test", "team/", "team:1"] {
            launch(&[&format!("--env=RESOURCE={value}")], "true").refused("env-refused");
        }
    });
}

/// A probe binds the first credential, which is Azure's. Each retry of a denied host would make it wait longer.
#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn a_probe_of_codex_needs_no_subdomain_and_asks_for_no_host() {
    checks::probe("codex", |report| {
        let denials = report["denials"].as_array().unwrap();
        assert!(
            denials.iter().all(|denial| denial["area"] != "network"),
            "{report}"
        );
    });
}
