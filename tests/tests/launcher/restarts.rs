//! A kernel on which signals interrupt the calls that the supervisor is serving, as RHEL 9's.

use acpack_tests::{MODES, Run, World};

use crate::hosts::restricted;

fn each_call_takes_effect_once(manner: &str) {
    let flag = libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let with_flag = format!("{}:1:{flag}", libc::SYS_seccomp);
    for mode in MODES {
        let world = World::new();
        let printed = restricted(&world, &with_flag, libc::EINVAL)
            .args(["exec", &world.install_tiny(), "--isolation", mode])
            .args(["--timeout", "120", "--", "python3", "-c"])
            .args([include_str!("scripts/interrupted.py"), manner, "40"])
            .run()
            .ok();
        assert_eq!(printed, "once\n");
    }
}

#[test]
fn a_call_that_the_kernel_restarts_is_carried_out_once() {
    each_call_takes_effect_once("restart");
}

#[test]
fn a_call_that_the_program_repeats_after_eintr_is_carried_out_once() {
    each_call_takes_effect_once("repeat");
}

#[test]
fn a_call_of_a_process_that_is_stopped_and_continued_is_carried_out_once() {
    each_call_takes_effect_once("stop");
}

#[test]
fn the_answer_to_an_abandoned_call_goes_to_no_other() {
    each_call_takes_effect_once("abandon");
}
