//! Podman with storage of the test's own, and containers that are locked down as Docker can lock
//! them.

use std::{
    fs::{self, File},
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
    thread,
};

use acpack_tests::{Run, World, binaries};
use nix::sched::{CloneFlags, setns};
use serde_json::{Value, json};

/// What podman's default profile allows and Docker's denies, once all capabilities are dropped.
const DOCKER_DENIES: &str = "clone clone3 fsconfig fsmount fsopen fspick get_mempolicy keyctl \
    mbind mount mount_setattr move_mount open_tree pidfd_getfd pivot_root reboot set_mempolicy \
    setns syslog umount umount2 unshare io_uring_setup io_uring_enter io_uring_register";
/// Every `CLONE_NEW…` flag.
const NAMESPACE_FLAGS: u64 = 0x7e02_0000;
/// Podman's defaults are above what some hosts let it set.
const LIMITS: [&str; 2] = ["--ulimit=nofile=1024:20000", "--ulimit=nproc=4096:4096"];
pub const WRITABLE: [&str; 2] = ["--tmpfs=/var/lib/acpack:exec", "--tmpfs=/workspace:exec"];

pub struct Podman {
    pub world: World,
}

impl Podman {
    pub fn new() -> Self {
        let world = World::new();
        world.write("seccomp.json", docker_profile().to_string());
        fs::create_dir(world.path("tmp")).unwrap();
        Self { world }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut podman = self.world.command("podman");
        podman
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .env("TMPDIR", self.world.path("tmp"));
        for (option, folder) in [
            ("--root", "images"),
            ("--runroot", "run"),
            ("--tmpdir", "libpod"),
        ] {
            podman.arg(option).arg(self.world.path(folder));
        }
        podman
            .args([
                "--runtime=runc",
                "--cgroup-manager=cgroupfs",
                "--events-backend=none",
            ])
            .args(arguments);
        podman
    }

    pub fn build(&self, arguments: &[&str]) -> Command {
        let mut build = self.command(&["build", "--tls-verify=false"]);
        build.args(LIMITS).args(arguments);
        build
    }

    /// Builds `images/copy-from.Dockerfile` as `tag`. `pack` is what `image` must hold.
    pub fn copy_from(&self, base: &str, image: &str, pack: &str, tag: &str) -> Command {
        let mut build = self.build(&["--network=none", "--file=copy-from.Dockerfile"]);
        build
            .arg(format!("--build-arg=LAUNCHER_IMAGE={base}"))
            .arg(format!("--build-arg=PACK_IMAGE={image}"))
            .arg(format!("--build-arg=PACK={pack}"))
            .args(["--tag", tag])
            .current_dir(binaries::repository().join("images"));
        build
    }

    /// Makes a stand-in for the launcher's image in a moment. It holds no program, so each build
    /// and run of it needs [`host_programs`].
    pub fn import_hollow_launcher(&self, tag: &str) {
        let root = self.world.path("hollow");
        for folder in ["usr", "opt/acpack/store", "var/lib/acpack", "workspace"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        // A tmpfs takes the mode of the folder that it covers.
        for folder in ["var/lib/acpack", "workspace"] {
            fs::set_permissions(root.join(folder), fs::Permissions::from_mode(0o1777)).unwrap();
        }
        for folder in ["bin", "lib", "lib64"] {
            symlink(format!("usr/{folder}"), root.join(folder)).unwrap();
        }
        let archive = self.world.path("hollow.tar");
        let mut tar = Command::new("tar");
        tar.arg("-cf")
            .arg(&archive)
            .arg(".")
            .current_dir(root)
            .run()
            .ok();
        let mut import = self.command(&["import"]);
        for setting in [
            "ENV PATH=/opt/bin:/usr/bin",
            "ENV HOME=/home/runner",
            "ENV ACPACK_STORE=/opt/acpack/store",
            "ENV ACPACK_STATE=/var/lib/acpack",
            "USER 10001:10001",
            "WORKDIR /workspace",
        ] {
            import.args(["--change", setting]);
        }
        import.arg(archive).arg(tag).run().ok();
    }

    /// `podman run` with a read-only root, no network, no capability and Docker's seccomp profile.
    pub fn locked_down(&self, arguments: &[&str]) -> Command {
        let mut run = self.command(&[
            "run",
            "--rm",
            "--read-only",
            "--network=none",
            "--cap-drop=ALL",
        ]);
        let profile = self.world.path("seccomp.json");
        // Podman would add a writable /tmp and /run, which Docker does not.
        run.arg("--read-only-tmpfs=false")
            .arg("--security-opt=no-new-privileges")
            .args(LIMITS)
            .arg(format!("--security-opt=seccomp={}", profile.display()))
            .args(arguments);
        run
    }

    /// Calls `start` in a running container's network, where the servers that it starts then
    /// listen.
    pub fn in_network_of<T: Send>(&self, container: &str, start: impl FnOnce() -> T + Send) -> T {
        let pid = self
            .command(&["inspect", "--format={{.State.Pid}}", container])
            .run()
            .ok();
        let network = File::open(format!("/proc/{}/ns/net", pid.trim())).unwrap();
        let enter = || {
            setns(network, CloneFlags::CLONE_NEWNET).unwrap();
            start()
        };
        thread::scope(|scope| scope.spawn(enter).join().unwrap())
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        self.command(&["rm", "--all", "--force", "--time=0"]).run();
        self.command(&["image", "unmount", "--all"]).run();
        // The storage driver leaves its folder mounted on itself.
        Command::new("umount")
            .arg(self.world.path("images/overlay"))
            .run();
    }
}

/// The options that mount the host's `/usr`, and the binaries under test.
pub fn host_programs() -> [String; 2] {
    [
        "--volume=/usr:/usr:ro".into(),
        format!("--volume={}:/opt/bin:ro", binaries::folder().display()),
    ]
}

fn docker_profile() -> Value {
    let text = fs::read("/usr/share/containers/seccomp.json")
        .expect("this test cannot run here: it needs podman");
    let mut profile: Value = serde_json::from_slice(&text).unwrap();
    profile["defaultErrnoRet"] = json!(libc::EPERM);
    profile["defaultErrno"] = json!("EPERM");
    let rules = profile["syscalls"].as_array_mut().unwrap();
    for rule in rules.iter_mut() {
        let names = rule["names"].as_array_mut().unwrap();
        names.retain(|name| !DOCKER_DENIES.split(' ').any(|denied| name == denied));
    }
    let no_namespace =
        json!({ "index": 0, "value": NAMESPACE_FLAGS, "valueTwo": 0, "op": "SCMP_CMP_MASKED_EQ" });
    rules.push(json!({ "names": ["clone"], "action": "SCMP_ACT_ALLOW", "args": [no_namespace] }));
    rules.push(json!({
        "names": ["clone3"],
        "action": "SCMP_ACT_ERRNO",
        "errnoRet": libc::ENOSYS,
    }));
    profile
}
