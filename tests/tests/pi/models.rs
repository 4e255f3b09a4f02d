//! Each vendor's key, and the choice of a model.

use acpack_tests::mock::{
    Step, generate_content::GenerateContent, messages::Messages, responses::Responses,
};
use serde_json::json;

use crate::{
    driver::{Editor, assert_error},
    rig::{KEY, Rig, Vendor, bash, with_pi},
};

#[test]
#[ignore = "starts Pi several times; run by .ci/run"]
fn each_key_alone_runs_a_turn_with_the_reported_model() {
    let anthropic = Vendor {
        api: &Messages,
        host: "api.anthropic.com",
        variable: "ANTHROPIC_API_KEY",
    };
    let openai = Vendor {
        api: &Responses,
        host: "api.openai.com",
        variable: "OPENAI_API_KEY",
    };
    let google = Vendor {
        api: &GenerateContent,
        host: "generativelanguage.googleapis.com",
        variable: "GEMINI_API_KEY",
    };
    with_pi(|store| {
        for (vendor, prefix, header) in [
            (anthropic, "anthropic/", "x-api-key"),
            (openai, "openai/", "authorization"),
            (google, "google/", "x-goog-api-key"),
        ] {
            let rig = Rig::with_vendor(store, "auto", vendor, [bash("env"), Step::say("Done.")]);
            let mut editor = Editor::open(&rig, &[], json!({}));
            let response = editor.prompt("Go.");
            assert_eq!(response["result"]["usage"]["totalTokens"], 4, "{response}");
            assert_eq!(editor.said(), ["Done."]);

            let reported = editor.opened["models"]["currentModelId"].as_str().unwrap();
            let id = reported.strip_prefix(prefix).expect(reported);
            let request = &rig.model.conversation()[0];
            assert!(request.body["model"] == id || request.path.contains(id));
            assert!(request.headers[header].ends_with(KEY));
            let seen = &rig.model.tool_results()[0];
            assert!(seen.contains("_API_KEY=") && !seen.contains(KEY), "{seen}");
        }
    });
}

#[test]
#[ignore = "starts Pi several times; run by .ci/run"]
fn the_model_is_exactly_the_one_asked_for() {
    with_pi(|store| {
        let rig = Rig::new(store, "auto", ["1", "2", "3", "4", "5"].map(Step::say));
        let kept = ["--session", "kept"];
        let mut editor = Editor::open(&rig, &kept, json!({}));
        assert_eq!(
            editor.opened["configOptions"][0]["currentValue"],
            "openrouter/deepseek/deepseek-v4-flash-0731"
        );
        editor.prompt("Go.");

        let mut choose = |model: &str| {
            let params = json!({ "configId": "model", "value": model });
            editor.call("session/set_config_option", params)
        };
        assert_error(&choose("openrouter/gpt-4"), -32602, "knows no model");
        assert_error(&choose("openai/gpt-5.5"), -32602, "needs a key of openai");
        let chosen = "openrouter/moonshotai/kimi-k2.6";
        let options = &choose(chosen)["result"]["configOptions"];
        assert_eq!(options[0]["currentValue"], chosen);
        editor.prompt("Go.");
        let params = json!({ "modelId": "openrouter/openai/gpt-4o" });
        editor.call("session/set_model", params);
        editor.prompt("Go.");
        editor.client.end();

        let session = &editor.session;
        let with_variable = [
            "--session",
            "kept",
            "--env=PI_MODEL=openrouter/moonshotai/kimi-k2.6",
        ];
        for options in [&kept[..], &with_variable] {
            let mut client = rig.load(options, session);
            client.prompt(session, "Go.");
            client.end();
        }
        let requests = rig.model.conversation();
        let asked: Vec<_> = requests.iter().map(|sent| &sent.body["model"]).collect();
        assert_eq!(
            asked,
            [
                "deepseek/deepseek-v4-flash-0731",
                "moonshotai/kimi-k2.6",
                "openai/gpt-4o",
                "openai/gpt-4o",
                "moonshotai/kimi-k2.6"
            ]
        );

        let mut client = rig.client(&["--env=PI_MODEL=kimi"]);
        let params = json!({ "cwd": rig.world.workspace(), "mcpServers": [] });
        assert_error(&client.call("session/new", params), -32602, "model kimi");
    });
}
