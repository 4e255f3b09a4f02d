//! A developer's machine, which exists only in the test's own mount and network namespaces.

use std::{
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use acpack_tests::{Run, World, binaries, launch::is_real_root, own_network};

use crate::internet::{ADDRESS, API_KEY, Internet};

/// The path is long because that of a UNIX socket, which programs make beneath it, has a limit.
pub const HOME: &str = "/home/a-developer-whose-user-name-is-long.example.com";
/// The launcher, the store, this folder's `files`, and the remote hosts' `sites`.
pub const FIXTURES: &str = "/home/fixtures";
/// Where `.ci/setup-jobs` installs what does not come from Debian.
const TOOLS: &str = "/opt/acpack-jobs";
const USER_ID: u32 = 4321;
const ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

pub struct Machine {
    pub internet: Internet,
    pub pack: String,
}

/// Runs `test` on a new machine. As with [`own_network`], this must be a test's only step.
pub fn on_a_machine(test: impl FnOnce(&Machine)) {
    assert!(
        is_real_root() && Path::new(TOOLS).exists(),
        "this test cannot run here: it needs real root, and the tools of .ci/setup-jobs"
    );
    own_network(|| {
        let pack = mount_own_folders();
        let internet = Internet::start(Path::new(FIXTURES).join("sites"));
        add_user();
        replace_file(
            "/etc/hosts",
            "127.0.0.1 localhost\n::1 localhost ip6-localhost\n",
        );
        replace_file("/etc/resolv.conf", &format!("nameserver {ADDRESS}\n"));
        replace_file(ROOTS, &internet.authority);
        test(&Machine { internet, pack });
    });
}

/// Mounts a new `/home` that holds the fixtures, and empty temporary folders. Returns the address
/// of the pack.
fn mount_own_folders() -> String {
    // The checkout may lie beneath any of them, so the fixtures are copied before it is hidden.
    let world = World::new();
    let pack = world.install_tiny();
    let script = r#"
        mount -t tmpfs -o mode=755 tmpfs home
        mkdir -p home/fixtures/sites
        cp -r store "$1" "$2" home/fixtures
        chmod -R a+rX home/fixtures
        mount --move home /home
    "#;
    Command::new("sh")
        .args(["-ec", script, "sh"])
        .arg(binaries::folder().join("launcher"))
        .arg(binaries::repository().join("tests/tests/jobs/files"))
        .current_dir(world.root())
        .run()
        .ok();
    drop(world);
    as_root("mount -t tmpfs tmpfs /tmp; mount -t tmpfs tmpfs /var/tmp");
    pack
}

fn add_user() {
    let append = |file: &str, line: String| {
        replace_file(file, &(fs::read_to_string(file).unwrap() + &line));
    };
    append(
        "/etc/passwd",
        format!("developer:*:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n"),
    );
    append("/etc/group", format!("developer:*:{USER_ID}:\n"));
    as_root(&format!(
        "mkdir -m 700 {HOME} && chown -R {USER_ID}:{USER_ID} {HOME} {FIXTURES}"
    ));
    as_user(
        "git config --global user.name Developer
         git config --global user.email developer@example.com
         git config --global init.defaultBranch main",
    );
}

/// Mounts a file with this content over `path`.
fn replace_file(path: &str, content: &str) {
    let replacement = PathBuf::from("/home").join(path.replace('/', "-"));
    fs::write(&replacement, content).unwrap();
    as_root(&format!(
        "chmod 644 {0} && mount --bind {0} {path}",
        replacement.display()
    ));
}

/// Makes Java, which has a list of its own, trust the authority of the remote hosts.
pub fn add_authority_to_java() {
    as_root(&format!(
        "keytool -importcert -noprompt -file {ROOTS} -keystore /home/cacerts -storetype JKS -storepass changeit
         chmod 644 /home/cacerts
         mount --bind /home/cacerts /etc/ssl/certs/java/cacerts"
    ));
}

#[track_caller]
fn as_root(script: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir("/").run().ok();
}

/// Runs `script` unconfined in the user's home, and returns its output.
#[track_caller]
pub fn as_user(script: &str) -> String {
    user_command("sh").args(["-ec", script]).run().ok()
}

/// Runs the script `files/setup/NAME` as the user.
#[track_caller]
pub fn set_up(name: &str) {
    user_command(format!("{FIXTURES}/files/setup/{name}"))
        .env("SITES", format!("{FIXTURES}/sites"))
        .env("TOOLS", TOOLS)
        .run()
        .ok();
}

/// Any program, as the user's own shell would start it.
pub fn user_command(program: impl AsRef<Path>) -> Command {
    let path =
        format!("{HOME}/.local/bin:{TOOLS}/npm/bin:{TOOLS}/conda/bin:/usr/local/bin:/usr/bin:/bin");
    let mut command = Command::new(program.as_ref());
    command
        .uid(USER_ID)
        .gid(USER_ID)
        .current_dir(HOME)
        .env_clear()
        .env("HOME", HOME)
        .env("PATH", path)
        .env("LANG", "C.UTF-8")
        .env("ACPACK_STORE", format!("{FIXTURES}/store"))
        .env("API_KEY", API_KEY)
        // Node and uv bring roots of their own, which do not include the test's authority.
        .env("NODE_EXTRA_CA_CERTS", ROOTS)
        .env("SSL_CERT_FILE", ROOTS);
    command
}
