//! Yama's stricter scopes. Scope 3 lasts until the machine restarts, so these tests run last.

use std::fs;

use acpack_tests::{
    MODES, Outcome, Run, World,
    guest::{self, PtraceScope},
    launch::User,
};

/// It needs the supervisor to read a path and an address from its memory.
const AGENT: &str = r#"
import socket
open("written", "w").close()
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
print(open("/proc/self/status").read())
print("supervisor", open("/proc/1/status").read().replace("\n", "\nsupervisor "))
"#;

fn launch(user: User, mode: &str) -> Outcome {
    let world = World::new();
    let pack = world.install_tiny();
    user.own(&world);
    user.launcher(&world)
        .args(["exec", &pack, "--isolation", mode])
        .args(["--", "python3", "-c", AGENT])
        .run()
}

#[test]
#[ignore = "changes the whole machine; run by .ci/kernels"]
fn scope_2_works_with_namespaces_and_is_refused_without() {
    let _scope = PtraceScope::set(2);
    for user in User::BOTH {
        let statuses = launch(user, "auto").ok();
        for set in ["CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"] {
            let is_empty = statuses.contains(&format!("\n{set}:\t0000000000000000"));
            assert!(is_empty, "{statuses}");
        }
        // That bit is CAP_SYS_PTRACE.
        let has_only_ptrace = statuses.contains("supervisor CapPrm:\t0000000000080000");
        assert!(has_only_ptrace, "{statuses}");
        launch(user, "landlock")
            .refused("isolation-unavailable")
            .refused("kernel.yama.ptrace_scope is 2");
    }
    let world = World::new();
    let report = world.launcher().arg("doctor").run().ok();
    assert!(report.contains("works, and is what auto takes"), "{report}");
    assert!(report.contains("kernel.yama.ptrace_scope is 2"), "{report}");
}

#[test]
#[ignore = "changes the whole machine; run by .ci/kernels"]
fn scope_3_is_refused() {
    guest::require();
    fs::write("/proc/sys/kernel/yama/ptrace_scope", "3").unwrap();
    for mode in MODES {
        launch(User::Ordinary, mode).refused("kernel.yama.ptrace_scope is 3");
    }
    let world = World::new();
    let doctor = world.launcher().arg("doctor").run();
    doctor.refused("kernel.yama.ptrace_scope is 3");
}
