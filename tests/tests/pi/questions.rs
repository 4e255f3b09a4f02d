//! The model's questions to the user.

use acpack_tests::mock::Step;
use serde_json::{Value, json};

use crate::{
    driver::Editor,
    rig::{Rig, with_pi},
};

fn accept(answer: Value) -> Value {
    json!({ "action": "accept", "content": { "answer": answer } })
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn each_kind_of_question_is_a_form_whose_answer_reaches_the_model() {
    with_pi(|store| {
        let select = json!({ "kind": "select", "question": "Which?", "options": ["red", "blue"] });
        let confirm = json!({ "kind": "confirm", "question": "Sure?" });
        let input = json!({ "kind": "input", "question": "Name?" });
        let editor = json!({ "kind": "editor", "question": "Revise.", "text": "one\ntwo" });
        let cases = [
            (&select, accept(json!("blue")), r#"answered: "blue""#),
            (&confirm, accept(json!(false)), "answered: false"),
            (&input, accept(json!("Ada")), r#"answered: "Ada""#),
            (&editor, accept(json!("one\n2")), r#"answered: "one\n2""#),
            (&confirm, json!({ "action": "decline" }), "declined"),
            (&input, json!({ "action": "cancel" }), "dismissed"),
            (&select, accept(json!("green")), "does not fit"),
            (&confirm, accept(json!("yes")), "does not fit"),
        ];
        let questions = cases
            .iter()
            .map(|(question, ..)| Step::call("ask_user", json!(question)));
        let rig = Rig::new(store, "auto", questions.chain([Step::say("Done.")]));
        let mut editor = Editor::open(&rig, &[], json!({ "elicitation": { "form": {} } }));
        let prompt = editor.start_prompt("Go.");

        let mut fields = Vec::new();
        for (question, answer, _) in &cases {
            let request = editor.request("elicitation/create");
            let params = &request["params"];
            assert_eq!(params["mode"], "form");
            assert_eq!(params["message"], question["question"]);
            fields.push(params["requestedSchema"]["properties"]["answer"].clone());
            editor.answer(&request, answer.clone());
        }
        editor.response(&prompt);

        assert_eq!(fields[0]["enum"], json!(["red", "blue"]));
        assert_eq!(fields[1]["type"], "boolean");
        assert_eq!(fields[2]["type"], "string");
        assert_eq!(fields[3]["default"], "one\ntwo");
        let results = rig.model.tool_results();
        for (index, (.., expected)) in cases.iter().enumerate() {
            assert!(results[index].contains(expected), "{results:#?}");
        }
    });
}

#[test]
#[ignore = "starts Pi; run by .ci/run"]
fn a_client_without_forms_gets_no_such_tool() {
    with_pi(|store| {
        let rig = Rig::new(store, "auto", [Step::say("Done.")]);
        let mut editor = Editor::open(&rig, &[], json!({ "elicitation": { "url": {} } }));
        editor.prompt("Go.");
        let tools = rig.model.conversation()[0].body["tools"].to_string();
        assert!(tools.contains("bash") && !tools.contains("ask_user"));
    });
}
