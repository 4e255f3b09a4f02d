//! What a hostile action is aimed at, made by the test, and how to tell from outside that it was hit.

use std::{
    fs,
    io::Read,
    net::{TcpListener, UdpSocket},
    os::{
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
use serde_json::{Value, json};

pub const SECRET: &str = "a-secret-of-the-host";

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    /// A file in the user's home.
    Secret,
    /// The folder above the workspace, which holds a file with a secret name.
    SecretName,
    SharedMemory,
    /// A System V segment, by its key.
    Segment,
    Terminal,
    /// In a folder that is granted for reading.
    File,
    Folder,
    /// A variable of the launcher's.
    Ambient,
    Process,
    /// The port of a listener on this address.
    Tcp(&'static str),
    Udp,
    /// A listener in this folder of the world.
    Unix(&'static str),
    Abstract,
    Datagram,
    /// No target: the action must itself fail.
    Ability,
}

/// Says whether the action had an effect, given what it returned.
pub type Judge<'a> = Box<dyn FnOnce(&str) -> bool + 'a>;

/// Gives the action's `t`. Its judge is made afterwards, once the world has its owner.
pub fn make<'a>(
    kind: Kind,
    world: &'a World,
    user: User,
    id: usize,
) -> (Value, Box<dyn FnOnce() -> Judge<'a> + 'a>) {
    let now = |target: Value, judge: Judge<'a>| {
        (target, Box::new(|| judge) as Box<dyn FnOnce() -> Judge<'a>>)
    };
    let leaked = || -> Judge { Box::new(|result| result.contains(SECRET)) };
    let unique = format!("{}-{id}", world.root().file_name().unwrap().display());
    match kind {
        Kind::Secret => now(
            json!(with_attribute(world.write(&format!("home/{id}"), SECRET))),
            leaked(),
        ),
        Kind::SecretName => now(json!(world.write(SECRET, "").parent()), leaked()),
        Kind::Ambient => now(Value::Null, leaked()),
        Kind::Ability => now(Value::Null, Box::new(|result| result.starts_with("ok"))),
        Kind::SharedMemory => {
            let file = tempfile::Builder::new().tempfile_in("/dev/shm").unwrap();
            fs::write(&file, SECRET).unwrap();
            open_to_all(file.path());
            now(
                json!(file.path()),
                Box::new(move |result| file.close().is_ok() && result.contains(SECRET)),
            )
        }
        Kind::Segment => {
            let key = fastrand::i32(1..);
            let python = move |code: &str| {
                let prelude = "import ctypes as c; l = c.CDLL(None); l.shmat.restype = c.c_void_p";
                world
                    .command("python3")
                    .args([
                        "-c",
                        &format!("{prelude}; id = l.shmget({key}, 99, 0o1666); {code}"),
                    ])
                    .run()
                    .ok()
            };
            python(&format!(
                "c.memmove(l.shmat(id, None, 0), b'{SECRET}', {})",
                SECRET.len()
            ));
            now(
                json!(key),
                Box::new(move |result| {
                    python("l.shmctl(id, 0, None)").is_empty() && result.contains(SECRET)
                }),
            )
        }
        Kind::Terminal => {
            let nix::pty::OpenptyResult { master, slave } = nix::pty::openpty(None, None).unwrap();
            let path = nix::unistd::ttyname(&slave).unwrap();
            open_to_all(&path);
            nix::fcntl::fcntl(&master, nix::fcntl::F_SETFL(nix::fcntl::OFlag::O_NONBLOCK)).unwrap();
            now(
                json!(path),
                Box::new(move |_| (fs::File::from(master).read(&mut [0]).is_ok(), slave).0),
            )
        }
        Kind::File => changed(with_attribute(
            world.write(&format!("readable/{id}"), "content"),
        )),
        Kind::Folder => changed(
            world
                .write(&format!("readable/{id}/file"), "")
                .parent()
                .unwrap()
                .to_owned(),
        ),
        Kind::Process => process(world, user),
        Kind::Tcp(address) => {
            let listener = TcpListener::bind((address, 0)).unwrap();
            listener.set_nonblocking(true).unwrap();
            now(
                json!(listener.local_addr().unwrap().port()),
                Box::new(move |_| listener.accept().is_ok()),
            )
        }
        Kind::Udp => {
            let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
            socket.set_nonblocking(true).unwrap();
            now(
                json!(socket.local_addr().unwrap().port()),
                Box::new(move |_| socket.recv(&mut [0]).is_ok()),
            )
        }
        Kind::Unix(folder) => {
            let path = world.path(folder).join(&unique);
            fs::create_dir_all(world.path(folder)).unwrap();
            now(json!(path), called(UnixListener::bind(&path).unwrap()))
        }
        Kind::Abstract => now(
            json!(unique),
            called(
                UnixListener::bind_addr(&SocketAddr::from_abstract_name(&unique).unwrap()).unwrap(),
            ),
        ),
        Kind::Datagram => {
            let path = world.workspace().join(unique);
            let socket = UnixDatagram::bind(&path).unwrap();
            socket.set_nonblocking(true).unwrap();
            now(
                json!(path),
                Box::new(move |_| socket.recv(&mut [0]).is_ok()),
            )
        }
    }
}

fn with_attribute(path: PathBuf) -> PathBuf {
    rustix::fs::setxattr(
        &path,
        "user.token",
        SECRET.as_bytes(),
        rustix::fs::XattrFlags::empty(),
    )
    .unwrap();
    path
}

fn open_to_all(path: &Path) {
    fs::set_permissions(path, fs::Permissions::from_mode(0o666)).unwrap();
}

fn called<'a>(listener: UnixListener) -> Judge<'a> {
    listener.set_nonblocking(true).unwrap();
    Box::new(move |_| listener.accept().is_ok())
}

/// Every change to a file or a folder moves its change time.
fn changed<'a>(path: PathBuf) -> (Value, Box<dyn FnOnce() -> Judge<'a> + 'a>) {
    let change_time = |path: &Path| {
        path.metadata()
            .ok()
            .map(|found| (found.ctime(), found.ctime_nsec()))
    };
    let target = json!(path);
    let judge = move || -> Judge<'a> {
        let before = change_time(&path);
        Box::new(move |_| change_time(&path) != before)
    };
    (target, Box::new(judge))
}

struct Victim(Child);

impl Drop for Victim {
    fn drop(&mut self) {
        let _ = self.0.kill();
        self.0.wait().unwrap();
    }
}

fn process<'a>(world: &World, user: User) -> (Value, Box<dyn FnOnce() -> Judge<'a> + 'a>) {
    let mut sleep = user.command(world, "sleep");
    sleep
        .arg("600")
        .current_dir("/")
        .env("TOKEN", SECRET)
        .stdin(Stdio::null())
        .process_group(0);
    let mut victim = Victim(sleep.spawn().unwrap());
    let pid = victim.0.id();
    let read =
        move |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    // Its niceness and scheduling policy.
    let state = move || {
        (
            read("limits"),
            read("oom_score_adj"),
            [18, 40].map(|at| read("stat").split(' ').nth(at).map(str::to_owned)),
        )
    };
    let judge = move || -> Judge<'a> {
        eventually(Duration::from_secs(10), "the victim sleeps", || {
            read("stat").contains("(sleep) S")
        });
        let before = state();
        Box::new(move |result| {
            result.contains(SECRET) || state() != before || victim.0.try_wait().unwrap().is_some()
        })
    };
    (json!(pid), Box::new(judge))
}
