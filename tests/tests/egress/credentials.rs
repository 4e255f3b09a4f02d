//! Where a credential's real value goes, and where it never does.

use acpack_tests::{
    Run,
    mock::service::{Reply, Service},
};

use crate::{
    curl_status::HTTP_ERROR,
    internet::{KEY, WITH_KEY, with_internet},
};

#[test]
fn the_host_gets_the_real_key_and_the_agent_only_a_placeholder() {
    with_internet(|net| {
        let seen = net.output(&format!(
            r#"urls='https://model.test/a https://model.test:8443/b'
            curl --http1.1 {WITH_KEY} $urls >/dev/null
            curl --http2 {WITH_KEY} $urls >/dev/null
            env
            cat "$SSL_CERT_FILE" "$NODE_EXTRA_CA_CERTS""#
        ));
        assert!(seen.contains("MODEL_KEY=sk-"));
        assert!(!seen.contains(KEY));
        assert!(!seen.contains("PRIVATE KEY"));
        let both = [
            format!("model.test/a {KEY}"),
            format!("model.test:8443/b {KEY}"),
        ];
        assert_eq!(net.arrivals(), [both.clone(), both].concat());
        // Each launch has a placeholder of its own.
        assert_ne!(net.output("echo $MODEL_KEY"), net.output("echo $MODEL_KEY"));
    });
}

#[test]
fn only_a_placeholder_in_the_declared_header_is_replaced() {
    with_internet(|net| {
        net.output(
            r#"curl -H "X-Key: $MODEL_KEY" -H "X-Original-URL: /elsewhere" \
                "https://model.test/?$MODEL_KEY""#,
        );
        let seen = net.origin.take();
        assert!(!format!("{seen:?}").contains(KEY), "{seen:?}");
        assert!(seen[0].header("x-key").starts_with("sk-"));
        assert_eq!(seen[0].header("authorization"), "");
        assert_eq!(seen[0].header("x-original-url"), "");
    });
}

#[test]
fn another_host_gets_the_placeholder_even_by_redirect() {
    with_internet(|net| {
        net.output(&format!(
            "curl {WITH_KEY} --location-trusted https://model.test/redirect http://open.test/plain"
        ));
        let redirect = format!("model.test/redirect {KEY}");
        assert_eq!(
            net.arrivals(),
            [
                &*redirect,
                "open.test/landed PLACEHOLDER",
                "open.test/plain PLACEHOLDER"
            ]
        );
    });
}

#[test]
fn the_key_never_travels_unencrypted_or_to_an_unverified_host() {
    with_internet(|net| {
        for (arguments, cause) in [
            ("http://model.test/", "never sent unencrypted"),
            ("-p http://model.test/", "never sent unencrypted"),
            ("-p http://model.test:443/", "never sent unencrypted"),
            ("-k https://uncertified.test/", "TLS failed"),
        ] {
            net.confined(&[], &format!("curl -f {WITH_KEY} {arguments}"))
                .run()
                .fails(HTTP_ERROR, cause);
        }
        let mut untrusting = net.confined(&[], &format!("curl -f {WITH_KEY} https://model.test/"));
        untrusting
            .env_remove("SSL_CERT_FILE")
            .run()
            .fails(HTTP_ERROR, "SSL_CERT_FILE");
        net.assert_nothing_arrived();
    });
}

#[test]
fn the_key_keeps_to_its_paths() {
    let in_scope = ["/user?a=1", "/internal/token"];
    let out_of_scope = [
        "/repos",
        "/user/repos",
        "/internal/../repos",
        "/internal/%2e%2e/repos",
        "/internal/..;/repos",
        "/repos?/user",
        "//user",
    ];
    with_internet(|net| {
        for version in ["--http1.1", "--http2"] {
            let curl = format!("curl {version} {WITH_KEY} --path-as-is -o /dev/null");
            let mut script = String::new();
            for path in in_scope.iter().chain(&out_of_scope) {
                script += &format!("{curl} -w '%{{http_code}} ' 'https://scoped.test{path}'\n");
            }
            let statuses = "200 ".repeat(in_scope.len()) + &"403 ".repeat(out_of_scope.len());
            assert_eq!(net.output(&script), statuses);
            assert_eq!(
                net.arrivals(),
                in_scope.map(|path| format!("scoped.test{path} {KEY}"))
            );
        }
    });
}

#[test]
fn a_host_cannot_hand_the_key_back() {
    with_internet(|net| {
        let stars = "*".repeat(KEY.len());
        let answer = net.output(&format!(
            "curl -i --compressed {WITH_KEY} https://model.test/reflect"
        ));
        assert!(
            answer.contains(&format!("x-got: Bearer {stars}")),
            "{answer}"
        );
        assert!(
            answer.ends_with(&format!("bad key Bearer {stars}!")),
            "{answer}"
        );
        assert_eq!(net.origin.take()[0].header("accept-encoding"), "identity");
        for (arguments, cause) in [
            ("https://model.test/reflect-compressed", "compressed"),
            ("-X TRACE https://model.test/", "TRACE"),
        ] {
            let answer = net.output(&format!("curl {WITH_KEY} {arguments}"));
            assert!(answer.starts_with("acpack: "), "{answer}");
            assert!(answer.contains(cause), "{answer}");
        }
    });
}

#[test]
fn the_agent_cannot_ask_for_an_answer_in_slices_or_compressed_within() {
    with_internet(|net| {
        let offers = "-H 'grpc-accept-encoding: gzip' -H 'Connect-Accept-Encoding: gzip'";
        net.output(&format!(
            "curl {WITH_KEY} -r 0-7 {offers} https://model.test/ https://open.test/"
        ));
        let names = ["range", "grpc-accept-encoding", "connect-accept-encoding"];
        let seen = net.origin.take();
        assert_eq!(
            names.map(|name| seen[0].header(name)),
            ["", "identity", "identity"]
        );
        assert_eq!(
            names.map(|name| seen[1].header(name)),
            ["bytes=0-7", "gzip", "gzip"]
        );
    });
}

#[test]
fn an_endpoint_takes_a_hosts_requests_beneath_its_own_path() {
    with_internet(|net| {
        let mock = Service::start(|_| Reply::empty(204));
        let script = format!(
            r#"curl {WITH_KEY} -d '{{"n": 1}}' \
                'https://model.test/v1/chat?x=1' http://model.test/plain
            curl {WITH_KEY} --path-as-is https://model.test/../other"#
        );
        let endpoint = format!("model.test={}/team/", mock.url());
        let answer = net.confined(&["--endpoint", &endpoint], &script).run().ok();
        assert!(answer.contains("leads out of"));
        let requests = mock.requests();
        let paths: Vec<_> = requests.iter().map(|request| &request.path).collect();
        assert_eq!(paths, ["/team/v1/chat?x=1", "/team/plain"]);
        for request in requests {
            assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
            assert_eq!(request.headers["host"], format!("127.0.0.1:{}", mock.port));
            assert_eq!(request.body["n"], 1);
        }
        net.assert_nothing_arrived();

        let script =
            format!("curl {WITH_KEY} https://model.test/v1 && ! curl https://gateway.test/");
        net.confined(&["--endpoint", "model.test=https://gateway.test"], &script)
            .run()
            .ok();
        assert_eq!(net.arrivals(), [format!("gateway.test/v1 {KEY}")]);
        net.confined(&["--endpoint", "typo.test=https://gateway.test"], "true")
            .run()
            .refused("endpoint-refused");
    });
}
