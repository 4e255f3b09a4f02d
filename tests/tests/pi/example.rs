//! `examples/supervisor.py`, with real Pi.

use acpack_tests::{Run, binaries, mock::Step};

use crate::rig::{KEY, Rig, with_pi, write};

#[test]
fn the_example_supervisor_runs_a_turn() {
    with_pi(|store| {
        let rig = Rig::new(
            store,
            "auto",
            [
                write("note.txt", "hello\n"),
                Step::say("I was not allowed."),
            ],
        );
        let mut example = rig.command(binaries::repository().join("examples/supervisor.py"));
        example.env(
            "PATH",
            format!("{}:/usr/bin:/bin", binaries::folder().display()),
        );
        let outcome = example
            .args([
                "pi",
                "OPENROUTER_API_KEY",
                "Go.",
                &rig.model.endpoint("openrouter.ai"),
            ])
            .run();
        let events: Vec<_> = outcome
            .stderr
            .lines()
            .filter(|line| line.starts_with("event:"))
            .collect();
        assert!(events[0].contains(r#""event":"receipt""#), "{outcome:?}");
        assert!(events.last().unwrap().contains(r#""cause":"end-of-input""#));
        assert!(!outcome.stderr.contains(KEY));
        assert!(outcome.ok().ends_with("I was not allowed."));
        assert!(!rig.exists("note.txt"));
        assert_eq!(
            rig.model.conversation()[0].headers["authorization"],
            format!("Bearer {KEY}")
        );
    });
}
