//! The limits of the shared memory that the supervisor provides in `landlock` mode.

use acpack_tests::{Run, World};

use crate::fixtures::capped;

fn output_of_python(program: &str) -> String {
    let world = World::new();
    let script = format!("python3 -c '{program}'");
    let launcher = world.shell(&world.install_tiny(), "landlock", &[], &script);
    capped(&world, &launcher).run().ok()
}

#[test]
fn of_segments() {
    let program = "
import ctypes, os
libc = ctypes.CDLL(None, use_errno=True)
ids = [libc.shmget(0, 1, 0o1600) for _ in range(257)]
print(ids.index(-1), os.strerror(ctypes.get_errno()))
libc.shmctl(ids[0], 0, None)
print(libc.shmget(0, 1, 0o1600) != -1)";
    assert_eq!(
        output_of_python(program),
        "256 No space left on device\nTrue\n"
    );
}

#[test]
fn of_files_that_plain_calls_find() {
    let program = r#"
import os
prefix = "/dev/shm/acpack-test-" + os.urandom(8).hex()
paths = [f"{prefix}-{number}" for number in range(1025)]
for path in paths:
    os.close(os.open(path, os.O_CREAT | os.O_RDWR))
print([os.path.exists(path) for path in paths].index(False))
print(os.write(os.open(paths[-1], os.O_RDWR), b"a"))"#;
    assert_eq!(output_of_python(program), "1024\n1\n");
}
