//! Launches of one agent that share a home through `--keep-history`.

use std::path::Path;

use acpack_tests::{Run, mock::Step, own_network, world::real_store};

use crate::{
    project,
    rig::{Agent, Rig},
    table::{CLAUDE, CODEX},
    terminal::Screen,
};

fn shared_home<'a>(agent: &'a Agent, store: &'a Path) -> Rig<'a> {
    let mut rig = Rig::new(agent, store, [Step::say("Done."), Step::say("Done.")]);
    rig.session = None;
    rig.options = vec!["--snapshot=shared".into()];
    rig
}

pub fn two_editors(agent: &Agent) {
    let store = real_store(agent.provider);
    own_network(|| {
        let rig = shared_home(agent, &store);
        let mut clients = [rig.client("auto"), rig.client("auto")];
        for client in &mut clients {
            let session = client.new_session(&rig.world.workspace(), &[]);
            let said = client.prompt(&session, "Go.");
            assert!(said.contains("Done."), "{said}");
        }
        for client in &mut clients {
            client.end();
        }
        rig.assert_key_was_brokered();
    });
}

#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn a_second_terminal_leaves_claudes_first_logged_in() {
    let store = real_store(CLAUDE.provider);
    own_network(|| {
        let rig = shared_home(&CLAUDE, &store);
        let first = Screen::start_as(&rig, "first");
        first.wait_for_prompt(&CLAUDE);
        let second = Screen::start_as(&rig, "second");
        second.turn(&CLAUDE);
        first.turn(&CLAUDE);
        first.hang_up();
    });
}

/// The project gets its `.codex` folder later, as it can from a checkout.
#[test]
#[ignore = "builds and starts a large agent; run by .ci/run"]
fn the_trust_of_codexs_terminal_does_not_reach_an_editor() {
    let store = real_store(CODEX.provider);
    own_network(|| {
        let rig = shared_home(&CODEX, &store);
        rig.world.command("git").arg("init").run().ok();
        let screen = Screen::start(&rig);
        screen.turn(&Agent {
            terminal_notice: None,
            ..CODEX
        });
        for (path, content) in CODEX.planted {
            rig.world.write(&format!("workspace/{path}"), content);
        }
        let mut client = rig.client("auto");
        let session = client.new_session(&rig.world.workspace(), &[]);
        assert!(client.prompt(&session, "Go.").contains("Done."));
        client.end();
        project::assert_nothing_planted_ran(&rig);
    });
}
