//! Pi's own terminal interface.

use acpack_tests::{MODES, Run, mock::Step};

use crate::{
    rig::{KEY, Rig, with_pi},
    workspace,
};

#[test]
#[ignore = "starts Pi twice; run by .ci/run"]
fn a_turn_is_typed_at_its_prompt_with_the_users_set_up_and_not_the_workspaces() {
    with_pi(|store| {
        for mode in MODES {
            let rig = Rig::new(store, mode, [Step::say("Done.")]);
            let mut words = rig.launch(&["--env=PI_MODEL=openrouter/openai/gpt-4o"]);
            words[1] = "term".into();
            rig.command("python3")
                .args(["-c", include_str!("type_a_turn.py"), "openai/gpt-4o"])
                .args(words)
                .args(workspace::set_up(&rig))
                .run()
                .ok();

            workspace::assert_loaded(&rig);
            let request = &rig.model.conversation()[0];
            assert_eq!(request.body["model"], "openai/gpt-4o");
            assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
        }
    });
}
