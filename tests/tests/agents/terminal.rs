//! Each agent's own terminal interface, on a screen that tmux draws.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use acpack_tests::{Run, World, mock::Step, own_network, world::real_store};

use crate::{
    project,
    rig::{Agent, Rig},
};

const TIMEOUT: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(200);
/// An interface takes an Enter that comes right after other keys for part of a paste.
const END_OF_PASTE: Duration = Duration::from_secs(2);

/// A tmux server of the test's own, with one window.
pub struct Screen<'a> {
    world: &'a World,
    /// The name of the server's socket in the world.
    socket: &'static str,
}

impl<'a> Screen<'a> {
    pub fn start(rig: &'a Rig) -> Self {
        Self::start_as(rig, "tmux")
    }

    pub fn start_as(rig: &'a Rig, socket: &'static str) -> Self {
        let launcher = rig.command("term", "landlock");
        let screen = Self {
            world: &rig.world,
            socket,
        };
        let mut tmux = screen.tmux();
        for (name, value) in launcher.get_envs() {
            tmux.env(name, value.unwrap());
        }
        tmux.args([
            "start-server",
            ";",
            "set",
            "-g",
            "remain-on-exit",
            "on",
            ";",
        ]);
        tmux.args(["new-session", "-d", "-x", "160", "-y", "50"]);
        tmux.arg(launcher.get_program()).args(launcher.get_args());
        tmux.run().ok();
        screen
    }

    fn tmux(&self) -> Command {
        let mut tmux = self.world.command("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]);
        tmux.arg(self.world.path(self.socket));
        tmux
    }

    fn shows(&self, text: &str) -> bool {
        self.text().contains(text)
    }

    fn text(&self) -> String {
        self.tmux().args(["capture-pane", "-p"]).run().ok()
    }

    pub fn press(&self, keys: &str) {
        self.tmux().args(["send-keys", keys]).run().ok();
    }

    /// Types `command` afresh until the interface has loaded it, and so offers it with this `description`.
    #[track_caller]
    pub fn type_command(&self, command: &str, description: &str) {
        self.press_until(&["C-u", command], description);
    }

    /// Presses Enter once, and waits until the screen shows `answer`.
    #[track_caller]
    pub fn enter(&self, answer: &str) {
        thread::sleep(END_OF_PASTE);
        self.press("Enter");
        self.press_until(&[], answer);
    }

    /// Presses `keys`, if there are any, until the screen shows `text`. An interface drops the keys
    /// that come while it is still loading.
    #[track_caller]
    pub fn press_until(&self, keys: &[&str], text: &str) {
        let deadline = Instant::now() + TIMEOUT;
        while !self.shows(text) {
            assert!(Instant::now() < deadline, "no {text:?}:\n{}", self.text());
            for key in keys {
                self.press(key);
            }
            thread::sleep(PAUSE);
        }
    }

    pub fn wait_for_prompt(&self, agent: &Agent) {
        if let Some(notice) = agent.terminal_notice {
            self.press_until(&[], notice);
            self.press_until(&["Enter"], agent.terminal_prompt);
        }
        self.press_until(&[], agent.terminal_prompt);
    }

    /// Waits for the agent's prompt, and runs a turn there.
    pub fn turn(&self, agent: &Agent) {
        self.wait_for_prompt(agent);
        self.press_until(&["Go."], "Go.");
        self.enter("Done.");
    }

    /// Starts to end the launch. Dropping a screen waits for every launch in the world.
    pub fn hang_up(&self) {
        self.tmux().arg("kill-server").run();
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        // The hang-up ends the launch, which must be over before the world is removed.
        self.hang_up();
        let deadline = Instant::now() + TIMEOUT;
        while !self.world.processes().is_empty() && Instant::now() < deadline {
            thread::sleep(PAUSE);
        }
    }
}

pub fn turn(agent: &Agent) {
    let store = real_store(agent.provider);
    own_network(|| {
        let mut rig = Rig::new(agent, &store, [Step::say("Done.")]);
        project::set_up(&mut rig);
        Screen::start(&rig).turn(agent);
        project::assert_loaded(&rig);
        rig.assert_key_was_brokered();
        rig.assert_nothing_was_denied();
    });
}
