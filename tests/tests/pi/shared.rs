//! Pi and the place of its snapshot.

use std::fs;

use acpack_tests::{MODES, mock::Step};

use crate::rig::{Rig, bash, with_pi};

#[test]
fn a_session_keeps_working_while_another_launch_mends_its_copy() {
    with_pi(|store| {
        for mode in MODES {
            let script = [
                bash("\"$ACPACK_ROOT/bin/node\" -p '6 * 7' > answer.txt"),
                Step::say("Done."),
            ];
            let rig = Rig::new(store, mode, script);
            let options = ["--snapshot", "shared"];
            let mut first = rig.client(&options);
            let session = first.new_session(&rig.world.workspace(), &[]);

            let mut folders = fs::read_dir(rig.world.path("state/snapshots")).unwrap();
            let folder = folders.next().unwrap().unwrap().path();
            fs::remove_file(folder.join("files/pack/bin/node")).unwrap();
            let mut second = rig.client(&options);

            assert_eq!(first.prompt(&session, "Go."), "Done.");
            assert_eq!(rig.world.read("workspace/answer.txt"), "42\n");
            assert_eq!(first.end(), Some(0));
            assert_eq!(second.end(), Some(0));
        }
    });
}

#[test]
fn pi_starts_beneath_a_package_file_that_it_may_not_read() {
    with_pi(|store| {
        for mode in MODES {
            let rig = Rig::new(store, mode, [Step::say("Done.")]);
            // Many homes have one, and the state folder lies beneath the home.
            rig.world.write("package.json", "{}");
            let mut client = rig.client(&[]);
            let session = client.new_session(&rig.world.workspace(), &[]);
            assert_eq!(client.prompt(&session, "Go."), "Done.");
            assert_eq!(client.end(), Some(0));
        }
    });
}
