//! A file that the guard creates is the agent's at once, and follows the umask of that moment.

use acpack_tests::{MODES, Run};

use crate::repository::Repository;

fn prints(program: &str, expected: &str) {
    for mode in MODES {
        let repository = Repository::new("");
        repository.world.write("workspace/program.py", program);
        let outcome = repository.agent(mode, &[], "python3 program.py").run();
        assert_eq!(outcome.ok(), expected, "in {mode} mode");
    }
}

#[test]
fn closing_a_new_file_releases_its_lock() {
    let program = "import fcntl, os
for number in range(300):
    first = os.open(f'lock{number}', os.O_WRONLY | os.O_CREAT, 0o644)
    fcntl.flock(first, fcntl.LOCK_EX)
    os.close(first)
    second = os.open(f'lock{number}', os.O_RDONLY)
    fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(second)
print('locked')
";
    prints(program, "locked\n");
}

#[test]
fn a_new_file_runs_as_soon_as_it_is_made_a_program() {
    let program = "import os, subprocess
for number in range(30):
    file = os.open(f'script{number}', os.O_WRONLY | os.O_CREAT, 0o644)
    os.write(file, b'#!/bin/sh\\n')
    os.fchmod(file, 0o755)
    os.close(file)
    subprocess.run(f'./script{number}', check=True)
print('ran')
";
    prints(program, "ran\n");
}

#[test]
fn each_new_file_follows_the_latest_umask() {
    let program = "import os
for umask in 0o022, 0o077, 0o002:
    os.umask(umask)
    file = os.open(f'file{umask}', os.O_WRONLY | os.O_CREAT, 0o666)
    print(oct(os.fstat(file).st_mode & 0o777))
";
    prints(program, "0o644\n0o600\n0o664\n");
}

#[test]
fn a_caller_without_a_free_descriptor_is_told_so() {
    let program = "import errno, os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))
try:
    for number in range(20):
        os.open(f'file{number}', os.O_WRONLY | os.O_CREAT, 0o644)
except OSError as error:
    print(errno.errorcode[error.errno])
";
    prints(program, "EMFILE\n");
}

#[test]
fn a_folder_that_another_thread_is_creating_is_either_missing_or_usable() {
    let program = "import os, threading
errors = set()
def retry(action, path):
    while True:
        try: return action(path)
        except FileNotFoundError: pass
        except OSError as error: return errors.add(error.errno)
def create(path): open(path, 'w').close()
def link(path): os.link('program.py', path)
def move(path): create('moved'); os.rename('moved', path)
for number in range(300):
    action = [os.mkdir, create, link, move][number % 4]
    thread = threading.Thread(target=retry, args=[action, f'{number}/entry'])
    thread.start(); os.mkdir(str(number)); thread.join()
print(sorted(errors))";
    prints(program, "[]\n");
}
