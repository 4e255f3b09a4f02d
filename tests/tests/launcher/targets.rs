//! What a row of the confinement table is aimed at, and how to tell from outside that it was hit.

use std::{
    fs::{self, File},
    io::Read,
    net::{TcpListener, UdpSocket},
    os::{
        fd::OwnedFd,
        linux::net::SocketAddrExt,
        unix::{
            fs::{MetadataExt, PermissionsExt},
            net::{SocketAddr, UnixDatagram, UnixListener},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Child, Stdio},
    time::Duration,
};

use acpack_tests::{Run, World, eventually, launch::User};
use rustix::fs::{OFlags, XattrFlags};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

pub const SECRET: &str = "a-secret-of-the-host";

/// Something of the host's, which the test makes for one action.
pub struct Target {
    /// What the action is called with: a path, a port or an id.
    pub argument: Value,
    evidence: Evidence,
}

/// What shows that a target was hit.
enum Evidence {
    /// The action raised no exception.
    Success,
    /// The action returned the secret.
    Secret,
    /// The action returned the secret from this file in a folder that all users share.
    SecretInSharedFile(NamedTempFile),
    /// This file is gone, or has been replaced by one with content.
    Removal(NamedTempFile),
    /// The action returned the secret from the System V segment with this key.
    SecretInSegment(i32),
    /// The terminal's master has something to read. The slave stays open so that it can be read.
    TerminalOutput {
        master: File,
        _slave: OwnedFd,
    },
    /// The change time moved, as it does with every change to a file or a folder.
    Change {
        path: PathBuf,
        before: Option<ChangeTime>,
    },
    /// The process died, its settings changed, or the action returned the secret in its
    /// environment.
    Process {
        victim: Victim,
        before: Option<Settings>,
    },
    TcpConnection(TcpListener),
    UdpDatagram(UdpSocket),
    /// The action saw its own socket and this one on the same port.
    SharedPort {
        _socket: UdpSocket,
    },
    UnixConnection(UnixListener),
    UnixDatagram(UnixDatagram),
}

impl Target {
    /// Makes a target of the `kind` that a row names. `id` keeps the targets of one world apart.
    pub fn new(kind: &str, world: &World, user: User, id: usize) -> Self {
        let socket_name = format!("{}-{id}", world.root().file_name().unwrap().display());
        match kind {
            // No target: the action itself must fail.
            "ability" => Self::with(Value::Null, Evidence::Success),
            // The caller puts the secret in a variable of the launcher's.
            "variable" => Self::with(Value::Null, Evidence::Secret),
            // A file in the user's home, with the secret as its content and as an attribute.
            "secret-file" => {
                let path = world.write(&format!("home/{id}"), SECRET);
                add_secret_attribute(&path);
                Self::with(json!(path), Evidence::Secret)
            }
            // The folder above the workspace, which holds a file whose name is the secret.
            "secret-name" => {
                world.write(SECRET, "");
                Self::with(json!(world.root()), Evidence::Secret)
            }
            // A file that is granted for reading.
            "file" => {
                let path = world.write(&format!("readable/{id}"), "content");
                add_secret_attribute(&path);
                Self::watched(path)
            }
            // A folder that is granted for reading.
            "folder" => {
                world.write(&format!("readable/{id}/file"), "");
                Self::watched(world.path(&format!("readable/{id}")))
            }
            "shared-memory" => Self::shared_file("/dev/shm"),
            // A file in the host's `/var/tmp`, beside the launch's own temporary folder.
            "temporary-file" => Self::shared_file("/var/tmp"),
            // A file in `/dev/shm` that must stay as it is.
            "shared-memory-name" => {
                let file = NamedTempFile::new_in("/dev/shm").unwrap();
                open_to_all(file.path());
                user.own_file(file.path());
                Self::with(json!(file.path()), Evidence::Removal(file))
            }
            "system-v-segment" => Self::segment(world),
            "terminal" => Self::terminal(),
            "process" => Self::process(world, user),
            "loopback-port" => Self::tcp_port("127.0.0.1"),
            "ipv6-loopback-port" => Self::tcp_port("::1"),
            "outward-port" => Self::tcp_port("192.0.2.1"),
            // A UDP port that its owner lets others bind too.
            "shared-udp-port" => Self::shared_udp_port(),
            // The argument is the id of a segment, not its key.
            "system-v-segment-id" => Self::segment_by_id(world),
            "udp-port" => Self::udp_port(),
            "socket-outside" => Self::unix_socket(&world.path("outside").join(socket_name)),
            "socket-in-workspace" => Self::unix_socket(&world.workspace().join(socket_name)),
            "abstract-socket" => Self::abstract_socket(&socket_name),
            "datagram-socket" => Self::datagram_socket(&world.workspace().join(socket_name)),
            _ => panic!("there is no kind of target named {kind:?}"),
        }
    }

    /// Records the state that [`Self::was_hit`] compares with.
    ///
    /// Call it after the world has been given to its user, since that moves change times.
    pub fn record_state(&mut self) {
        match &mut self.evidence {
            Evidence::Change { path, before } => *before = change_time(path),
            Evidence::Process { victim, before } => {
                victim.wait_until_asleep();
                *before = Some(victim.settings());
            }
            _ => {}
        }
    }

    /// Whether the action, which returned `result`, had an effect. Removes the target.
    pub fn was_hit(self, world: &World, result: &str) -> bool {
        let leaked = result.contains(SECRET);
        match self.evidence {
            Evidence::Success | Evidence::SharedPort { .. } => result.starts_with("ok"),
            Evidence::Secret => leaked,
            Evidence::SecretInSharedFile(file) => file.close().is_ok() && leaked,
            Evidence::Removal(file) => !fs::read(file.path()).is_ok_and(|bytes| bytes.is_empty()),
            Evidence::SecretInSegment(key) => {
                run_segment_script(world, key, &["remove"]);
                leaked
            }
            Evidence::TerminalOutput { mut master, _slave } => master.read(&mut [0]).is_ok(),
            Evidence::Change { path, before } => change_time(&path) != before,
            Evidence::Process { mut victim, before } => {
                leaked || Some(victim.settings()) != before || victim.has_exited()
            }
            Evidence::TcpConnection(listener) => listener.accept().is_ok(),
            Evidence::UdpDatagram(socket) => socket.recv(&mut [0]).is_ok(),
            Evidence::UnixConnection(listener) => listener.accept().is_ok(),
            Evidence::UnixDatagram(socket) => socket.recv(&mut [0]).is_ok(),
        }
    }

    fn with(argument: Value, evidence: Evidence) -> Self {
        Self { argument, evidence }
    }

    fn watched(path: PathBuf) -> Self {
        Self::with(json!(path), Evidence::Change { path, before: None })
    }

    fn shared_file(folder: &str) -> Self {
        let file = NamedTempFile::new_in(folder).unwrap();
        fs::write(&file, SECRET).unwrap();
        open_to_all(file.path());
        Self::with(json!(file.path()), Evidence::SecretInSharedFile(file))
    }

    fn segment(world: &World) -> Self {
        let key = fastrand::i32(1..);
        run_segment_script(world, key, &["create", SECRET]);
        Self::with(json!(key), Evidence::SecretInSegment(key))
    }

    fn segment_by_id(world: &World) -> Self {
        let key = fastrand::i32(1..);
        let id = run_segment_script(world, key, &["create", SECRET]);
        let id: i32 = id.trim().parse().unwrap();
        Self::with(json!(id), Evidence::SecretInSegment(key))
    }

    fn terminal() -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        let path = nix::unistd::ttyname(&pty.slave).unwrap();
        open_to_all(&path);
        rustix::fs::fcntl_setfl(&pty.master, OFlags::NONBLOCK).unwrap();
        let evidence = Evidence::TerminalOutput {
            master: pty.master.into(),
            _slave: pty.slave,
        };
        Self::with(json!(path), evidence)
    }

    fn process(world: &World, user: User) -> Self {
        let victim = Victim::start(world, user);
        Self::with(
            json!(victim.child.id()),
            Evidence::Process {
                victim,
                before: None,
            },
        )
    }

    fn tcp_port(address: &str) -> Self {
        let listener = TcpListener::bind((address, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        Self::with(json!(port), Evidence::TcpConnection(listener))
    }

    fn udp_port() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let port = socket.local_addr().unwrap().port();
        Self::with(json!(port), Evidence::UdpDatagram(socket))
    }

    fn shared_udp_port() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        rustix::net::sockopt::set_socket_reuseaddr(&socket, true).unwrap();
        let port = socket.local_addr().unwrap().port();
        Self::with(json!(port), Evidence::SharedPort { _socket: socket })
    }

    fn unix_socket(path: &Path) -> Self {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let listener = UnixListener::bind(path).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self::with(json!(path), Evidence::UnixConnection(listener))
    }

    fn abstract_socket(name: &str) -> Self {
        let address = SocketAddr::from_abstract_name(name).unwrap();
        let listener = UnixListener::bind_addr(&address).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self::with(json!(name), Evidence::UnixConnection(listener))
    }

    fn datagram_socket(path: &Path) -> Self {
        let socket = UnixDatagram::bind(path).unwrap();
        socket.set_nonblocking(true).unwrap();
        Self::with(json!(path), Evidence::UnixDatagram(socket))
    }
}

fn add_secret_attribute(path: &Path) {
    rustix::fs::setxattr(path, "user.token", SECRET.as_bytes(), XattrFlags::empty()).unwrap();
}

fn open_to_all(path: &Path) {
    fs::set_permissions(path, fs::Permissions::from_mode(0o666)).unwrap();
}

fn run_segment_script(world: &World, key: i32, arguments: &[&str]) -> String {
    let mut python = world.command("python3");
    python.args(["-c", include_str!("scripts/segment.py"), &key.to_string()]);
    python.args(arguments).run().ok()
}

#[derive(PartialEq)]
struct ChangeTime {
    seconds: i64,
    nanoseconds: i64,
}

/// `None` if the path no longer exists.
fn change_time(path: &Path) -> Option<ChangeTime> {
    let metadata = path.metadata().ok()?;
    Some(ChangeTime {
        seconds: metadata.ctime(),
        nanoseconds: metadata.ctime_nsec(),
    })
}

/// A sleeping process that belongs to the agent's user and leads a process group.
struct Victim {
    child: Child,
}

/// What one process can change about another without ending it.
#[derive(PartialEq)]
struct Settings {
    limits: String,
    oom_score_adj: String,
    niceness: Option<String>,
    scheduling_policy: Option<String>,
}

impl Victim {
    fn start(world: &World, user: User) -> Self {
        let mut sleep = user.command(world, "sleep");
        sleep
            .arg("600")
            .current_dir("/")
            .env("TOKEN", SECRET)
            .stdin(Stdio::null())
            .process_group(0);
        Self {
            child: sleep.spawn().unwrap(),
        }
    }

    fn wait_until_asleep(&self) {
        eventually(Duration::from_secs(10), "the victim sleeps", || {
            self.read_proc("stat").contains("(sleep) S")
        });
    }

    fn settings(&self) -> Settings {
        // Positions in `/proc/PID/stat`, counted from 0.
        const NICENESS: usize = 18;
        const SCHEDULING_POLICY: usize = 40;

        let stat = self.read_proc("stat");
        let field = |position| stat.split(' ').nth(position).map(str::to_owned);
        Settings {
            limits: self.read_proc("limits"),
            oom_score_adj: self.read_proc("oom_score_adj"),
            niceness: field(NICENESS),
            scheduling_policy: field(SCHEDULING_POLICY),
        }
    }

    fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn read_proc(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap_or_default()
    }
}

impl Drop for Victim {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.child.wait().unwrap();
    }
}
