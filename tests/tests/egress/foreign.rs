//! At a credential's host, nothing but this launch's credentials authenticates.

use std::fs;

use acpack_tests::{
    Run, World,
    binaries::repository,
    mock::service::{Reply, Service},
    own_network,
};
use serde_json::{Value, json};

use crate::internet::{KEY, WITH_KEY, with_internet};

const THEIRS: &str = "sk-theirs-8c41d07be95f2a63";
const ASK: &str = r#"ask() { curl -sS -o /dev/null -w '%{http_code} ' "$@"; }"#;

#[test]
fn a_strangers_key_is_refused_wherever_it_is_put() {
    let places = [
        r#"-H "Authorization: Bearer $THEIRS""#,
        r#"-H "x-api-key: $THEIRS""#,
        r#"-H "X_Goog_Api_Key: $THEIRS""#,
        r#"-H "Authorization: Bearer $MODEL_KEY" -H "x-api-key: $THEIRS""#,
        r#"-H "Authorization: Bearer $MODEL_KEY" -H "Authorization: Bearer $THEIRS""#,
        r#"-H "Authorization: Bearer $THEIRS $MODEL_KEY""#,
        r#"-H "Sec-WebSocket-Protocol: realtime, openai-insecure-api-key.$THEIRS""#,
        r#"-u stranger:short"#,
        r#"-u "$THEIRS:""#,
        r#"-u "$THEIRS:$MODEL_KEY""#,
        r#"-u "$MODEL_KEY:$THEIRS""#,
        r#"-G -d "key=$THEIRS""#,
        r#"-G -d "a=1;access%5Ftoken=$THEIRS""#,
    ];
    with_internet(|net| {
        let mut script = format!("THEIRS={THEIRS}\n{ASK}\n");
        for place in places {
            for version in ["--http1.1", "--http2"] {
                script += &format!("ask {version} {place} https://model.test/files\n");
            }
        }
        let statuses = net.confined_with_events(&script).run().ok();
        assert_eq!(statuses, "403 ".repeat(2 * places.len()));
        net.assert_nothing_arrived();
        let events = net.world.read("events");
        assert!(events.contains("not this launch's") && !events.contains(THEIRS));
    });
}

#[test]
fn own_and_anonymous_requests_pass_without_their_cookies() {
    with_internet(|net| {
        net.output(&format!(
            r#"curl -f -b session={THEIRS} {WITH_KEY} -H 'Idempotency-Key: 1' 'https://model.test/?pageToken=2'
            curl -f -b session={THEIRS} https://model.test/anonymous
            curl -f -b session={THEIRS} -H 'x-api-key: {THEIRS}' https://open.test/"#
        ));
        let seen = net.origin.take();
        assert_eq!(seen[0].header("authorization"), format!("Bearer {KEY}"));
        let cookies: Vec<_> = seen.iter().map(|seen| seen.header("cookie")).collect();
        assert_eq!(cookies, ["", "", &format!("session={THEIRS}")]);
    });
}

#[test]
fn a_login_may_have_the_placeholder_in_both_halves() {
    with_internet(|net| {
        net.output(&format!(
            r#"curl -u "$MODEL_KEY:$MODEL_KEY" https://model.test/
            curl -u {KEY}:{KEY} https://open.test/"#
        ));
        let seen = net.origin.take();
        assert_eq!(
            seen[0].header("authorization"),
            seen[1].header("authorization")
        );
    });
}

#[test]
fn the_host_of_a_credential_that_is_not_bound_is_guarded_too() {
    with_internet(|net| {
        let options = [
            "--credential",
            "TOKEN=closed.test",
            "--allow-host",
            "closed.test",
        ];
        let script = format!(
            "{ASK}\nask -H 'x-api-key: {THEIRS}' https://closed.test/; ask https://closed.test/"
        );
        assert_eq!(net.confined(&options, &script).run().ok(), "403 200 ");
        assert_eq!(net.arrivals(), ["closed.test/"]);
    });
}

fn shipped_credentials(provider: &str) -> Value {
    let path = repository().join(format!("manifests/{provider}/manifest.toml"));
    let manifest: toml::Table = fs::read_to_string(path).unwrap().parse().unwrap();
    json!(manifest["profile"]["credentials"])
}

#[test]
fn a_token_passes_once_the_vendor_has_given_it_in_exchange_for_the_key() {
    const ISSUED: &str = "tid=0a1b;exp=2000000000;sku=free:9f8e";
    let declared = json!({"KEY": {"header": "authorization", "hosts": ["a.test"], "exchanges": ["a.test/login"]}});
    let vendors = [
        (
            shipped_credentials("copilot"),
            "COPILOT_GITHUB_TOKEN",
            "api.github.com/copilot_internal/v2/token",
            "api.individual.githubcopilot.com",
            "token",
        ),
        (
            shipped_credentials("cursor"),
            "CURSOR_API_KEY",
            "api2.cursor.sh/auth/exchange_user_api_key",
            "agent.api5.cursor.sh",
            "accessToken",
        ),
        (declared, "KEY", "a.test/login", "a.test", "access_token"),
    ];
    own_network(|| {
        for (credentials, name, exchange, host, member) in vendors.clone() {
            // Every answer holds a token, but only the exchange of the real key is to be believed.
            let vendor = Service::start(move |request| {
                let has_key = request.headers.contains_key("authorization");
                let is_exchange = has_key && exchange.ends_with(&request.path);
                Reply::json(&json!({ member: if is_exchange { ISSUED } else { THEIRS } }))
            });
            let world = World::new();
            let pack = world.install_script("#!/bin/sh\n", json!({ "credentials": credentials }));
            let script = format!(
                r#"{ASK}
                ask -H 'Authorization: Bearer {ISSUED}' https://{host}/chat
                ask https://{exchange}
                ask -H "Authorization: Bearer ${name}" https://{host}/file
                ask -H "Authorization: Bearer ${name}" https://{exchange}
                ask -H 'Authorization: Bearer {ISSUED}' https://{host}/chat
                ask -H 'Authorization: Bearer {THEIRS}' https://{host}/chat"#
            );
            let (exchange_host, _) = exchange.split_once('/').unwrap();
            let [first, second] =
                [exchange_host, host].map(|host| format!("--endpoint={host}={}", vendor.url()));
            let mut launcher =
                world.shell(&pack, "auto", &["--bind", name, &first, &second], &script);
            assert_eq!(
                launcher.env(name, KEY).run().ok(),
                "403 200 200 200 200 403 ",
                "{name}"
            );
        }
    });
}
