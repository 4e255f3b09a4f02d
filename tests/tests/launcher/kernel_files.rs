//! What the agent learns of the kernel: the files in `/proc` that are hidden, and the errors of refused calls.

use acpack_tests::{MODES, Run, World, launch::User};

/// Adds a key to a new session keyring, which goes when the process ends, and then executes its arguments.
const WITH_KEY: &str = r#"
import ctypes, os, sys
syscall = ctypes.CDLL(None).syscall
ADD_KEY, KEYCTL = {"x86_64": (248, 250), "aarch64": (217, 219)}[os.uname().machine]
JOIN_SESSION_KEYRING, SESSION_KEYRING = 1, -3
assert syscall(KEYCTL, JOIN_SESSION_KEYRING, None) > 0, "this host has no keyrings"
assert syscall(ADD_KEY, b"user", b"name-of-a-key", b"value", ctypes.c_size_t(5), SESSION_KEYRING) > 0
os.execvp(sys.argv[1], sys.argv[1:])
"#;

/// Makes each call that its arguments number, with arguments that no call accepts, and prints the errors.
const PRINT_ERRORS: &str = r#"
import ctypes, errno, sys
syscall = ctypes.CDLL(None, use_errno=True).syscall
for number in sys.argv[1:]:
    assert syscall(int(number), *[ctypes.c_long(-1)] * 6) == -1
    print(errno.errorcode[ctypes.get_errno()])
"#;

#[test]
fn the_users_key_names_are_hidden_in_namespaces_mode() {
    for user in User::BOTH {
        let world = World::new();
        let pack = world.install_tiny();
        // This call leaves a copy of the launcher that the user may run.
        user.launcher(&world);
        let launcher = world.path("launcher");
        let launcher = launcher.to_str().unwrap();
        user.own(&world);
        let read_keys = |prefix: &[&str]| {
            let mut command = user.command(&world, "python3");
            command.args(["-c", WITH_KEY]).args(prefix);
            command.args(["cat", "/proc/keys", "/proc/key-users"]);
            command.run().ok()
        };

        assert!(read_keys(&[]).contains("name-of-a-key"), "{user:?}");
        let confined = [launcher, "exec", &pack, "--isolation", "namespaces", "--"];
        assert_eq!(read_keys(&confined), "", "{user:?}");
    }
}

#[test]
fn refused_calls_give_the_error_that_programs_expect() {
    let calls = [
        ("keyctl", libc::SYS_keyctl, "EPERM"),
        ("bpf", libc::SYS_bpf, "EPERM"),
        ("pidfd_getfd", libc::SYS_pidfd_getfd, "EPERM"),
        ("io_uring_setup", libc::SYS_io_uring_setup, "ENOSYS"),
        ("io_uring_enter", libc::SYS_io_uring_enter, "ENOSYS"),
        ("io_uring_register", libc::SYS_io_uring_register, "ENOSYS"),
        ("clone3", libc::SYS_clone3, "ENOSYS"),
        ("openat2", libc::SYS_openat2, "ENOSYS"),
    ];
    for mode in MODES {
        let world = World::new();
        world.write("workspace/errors.py", PRINT_ERRORS);
        let numbers = calls.map(|(_, number, _)| number.to_string());
        let script = format!("python3 errors.py {}", numbers.join(" "));
        let output = world
            .shell(&world.install_tiny(), mode, &[], &script)
            .run()
            .ok();
        let mut errors = output.lines();
        for (name, _, expected) in calls {
            assert_eq!(errors.next(), Some(expected), "{name} in {mode} mode");
        }
    }
}
