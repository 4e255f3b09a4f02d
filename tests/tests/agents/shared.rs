//! The tests that all agents share.

use crate::{
    checks,
    table::{CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE},
    terminal, windows,
};

macro_rules! agents {
    ($($name:ident: $agent:expr,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            #[ignore = "builds and starts a large agent; run by .ci/run"]
            fn finishes_a_turn_with_its_key_brokered_and_calls_no_other_host() {
                checks::turn(&$agent);
            }

            #[test]
            #[ignore = "builds and starts a large agent; run by .ci/run"]
            fn takes_the_users_set_up_and_only_what_is_harmless_from_the_workspace() {
                checks::configuration(&$agent);
            }

            #[test]
            #[ignore = "builds and starts a large agent; run by .ci/run"]
            fn finishes_a_turn_in_its_terminal_with_the_same_set_up() {
                terminal::turn(&$agent);
            }

            #[test]
            #[ignore = "builds and starts a large agent; run by .ci/run"]
            fn loads_its_session_in_a_second_launch_and_writes_a_file() {
                checks::second_launch(&$agent);
            }

            #[test]
            #[ignore = "builds and starts a large agent; run by .ci/run"]
            fn works_in_two_windows_that_share_a_home() {
                windows::two_editors(&$agent);
            }

            #[test]
            #[ignore = "builds and starts a large agent; run by .ci/run"]
            fn passes_a_probe() {
                checks::probe($agent.provider, |report| {
                    assert_eq!(report["session"]["outcome"], "ok");
                });
            }
        }
    )*};
}

agents! {
    claude: CLAUDE,
    codex: CODEX,
    gemini: GEMINI,
    opencode: OPENCODE,
    copilot: COPILOT,
}
