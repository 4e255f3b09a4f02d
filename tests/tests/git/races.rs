//! The guard under several threads: no race is won, and no writer waits for another.

use acpack_tests::{MODES, Run};

use crate::repository::Repository;

const SCRIPT: &str = include_str!("scripts/races.py");

#[test]
fn each_race_is_won_unconfined_and_lost_inside() {
    let races = [
        "path_in_memory",
        "link_on_the_way",
        "content_after_the_check",
        "hook_beside_a_birth",
        "folder_above_a_protected_path",
    ];
    for race in races {
        let control = Repository::new("");
        control.world.write("workspace/races.py", SCRIPT);
        assert_eq!(
            control
                .user(&format!("python3 races.py {race} 1000000"))
                .ok(),
            "won\n",
            "{race}"
        );
        for mode in MODES {
            let repository = Repository::new("");
            repository.world.write("workspace/races.py", SCRIPT);
            let script = format!("python3 races.py {race} 600");
            let outcome = repository
                .agent(mode, &["--protect", ".vscode/tasks.json"], &script)
                .run();
            assert_eq!(outcome.ok(), "lost\n", "{race} in {mode} mode");
        }
    }
}

/// Each of the twenty opens waits until its reader comes, which is only after the other files have been written.
#[test]
fn writers_do_not_queue_behind_slow_calls() {
    let script = "for n in $(seq 20); do mkfifo pipe$n; echo $n >pipe$n & done
        sleep 0.1; for n in $(seq 100); do echo >other$n; done; cat pipe* | wc -l; wait";
    for mode in MODES {
        assert_eq!(
            Repository::new("").agent(mode, &[], script).run().ok(),
            "20\n"
        );
    }
}
