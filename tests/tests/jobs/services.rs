//! The servers that run outside the sandbox. None of them outlives its test.

use std::{
    net::TcpListener,
    os::fd::OwnedFd,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use acpack_tests::{Run, eventually};
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    internet::ADDRESS,
    machine::{HOME, as_user, user_command},
};

pub const PATIENCE: Duration = Duration::from_secs(60);
/// A path such as ssh-agent chooses by itself.
pub const SSH_AGENT_SOCKET: &str = "/tmp/ssh-XXXXXXk3Tq9z/agent.1234";

/// A process that is asked to end when this value is dropped.
pub struct Service(Child);

impl Service {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::null()).spawn().unwrap())
    }

    pub fn is_running(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
            self.0.wait().unwrap();
        }
    }
}

/// Starts PostgreSQL on port 5432 of both the host's loopback and the remote hosts.
pub fn start_postgresql() -> Service {
    as_user(
        r#""$(pg_config --bindir)/initdb" --no-sync --auth=trust database
           echo 'host all all all trust' >> database/pg_hba.conf"#,
    );
    let script = format!(
        r#"exec "$(pg_config --bindir)/postgres" -D database -k '' -h localhost,{ADDRESS}"#
    );
    let server = Service::start(user_command("sh").args(["-c", &script]));
    eventually(PATIENCE, "PostgreSQL answers", || {
        let probe = user_command("pg_isready").arg("--host=localhost").run();
        probe.code == Some(0)
    });
    server
}

/// Starts an SSH server on the remote hosts, and an ssh-agent that holds the only copy of the key
/// that it accepts. `files/setup/ssh` makes the keys.
pub fn start_ssh() -> Service {
    let listener = TcpListener::bind((ADDRESS, 22)).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let connection = OwnedFd::from(stream.unwrap());
            user_command("/usr/sbin/sshd")
                .args(["-i", "-f", &format!("{HOME}/server/sshd_config")])
                .stdin(connection.try_clone().unwrap())
                .stdout(connection)
                .status()
                .unwrap();
        }
    });

    as_user(&format!("mkdir -m 700 $(dirname {SSH_AGENT_SOCKET})"));
    let agent = Service::start(user_command("ssh-agent").args(["-D", "-a", SSH_AGENT_SOCKET]));
    eventually(PATIENCE, "ssh-agent listens", || {
        Path::new(SSH_AGENT_SOCKET).exists()
    });
    as_user(&format!(
        "SSH_AUTH_SOCK={SSH_AGENT_SOCKET} ssh-add key && rm key"
    ));
    agent
}
