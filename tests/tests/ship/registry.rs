//! Debian's `docker-registry` on loopback.

use std::{
    fs::File,
    process::{Child, Command},
    time::Duration,
};

use acpack_tests::{World, eventually};
use serde_json::{Value, json};

pub struct Registry {
    pub host: String,
    process: Child,
    _folder: World,
}

impl Registry {
    pub fn open() -> Self {
        Self::start(json!({ "http": {} }))
    }

    /// `settings` adds to the least configuration.
    pub fn start(mut settings: Value) -> Self {
        let folder = World::new();
        settings["version"] = json!("0.1");
        settings["storage"] = json!({ "filesystem": { "rootdirectory": folder.path("data") } });
        settings["http"]["addr"] = json!("127.0.0.1:0");
        let config = folder.write("config.yml", settings.to_string());
        let log = File::create(folder.path("log")).unwrap();
        let started = Command::new("docker-registry")
            .arg("serve")
            .arg(config)
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        let mut process = started.expect("this test cannot run here: it needs docker-registry");
        let host = || {
            let log = folder.read("log");
            let (_, rest) = log.split_once("listening on ")?;
            let (host, _) = rest.split_once(['"', ','])?;
            Some(host.to_owned())
        };
        eventually(Duration::from_secs(60), "the registry listens", || {
            assert!(
                process.try_wait().unwrap().is_none(),
                "{}",
                folder.read("log")
            );
            host().is_some()
        });
        Self {
            host: host().unwrap(),
            process,
            _folder: folder,
        }
    }

    pub fn reference(&self, name: &str) -> String {
        format!("{}/{name}", self.host)
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
