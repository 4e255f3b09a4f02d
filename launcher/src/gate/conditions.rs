//! What the gate checks and arranges outside before a session opens or a prompt passes.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    slice, thread,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{Settings, check_configuration, connection::Condition, fault::Fault, message::Message};
use crate::{
    policy::network::Destination,
    refusal::{Code, Refusal},
};

const ADDITIONAL: &str = "additionalDirectories";
const SENTINEL_POLL: Duration = Duration::from_millis(5);

pub struct Conditions<'a> {
    settings: &'a Settings,
    /// Sessions whose sentinel did not come in time.
    failed: BTreeSet<String>,
}

impl<'a> Conditions<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            failed: BTreeSet::new(),
        }
    }

    /// Gives the line to pass instead, if the message must change.
    pub fn meet(
        &mut self,
        condition: Condition,
        message: &Message,
    ) -> Result<Option<String>, Fault> {
        match condition {
            Condition::None => Ok(None),
            Condition::Opening => self.open(message),
            Condition::Prompt { session, cwd } => {
                self.await_sentinel(session)?;
                self.usable_folder(&cwd)?;
                Ok(None)
            }
        }
    }

    fn open(&self, message: &Message) -> Result<Option<String>, Fault> {
        let named = PathBuf::from(&*message.body.string("cwd")?);
        let cwd = self.usable_folder(&named)?;
        let additional = self.additional_folders(message)?;
        let mut servers = Vec::new();
        for server in message.body.list("mcpServers")? {
            if server
                .get("type")?
                .as_str()
                .is_some_and(|kind| kind == "http" || kind == "sse")
            {
                servers.push(
                    Destination::of_server(&server.string("url")?).ok_or_else(|| {
                        Fault::invalid_params(
                            "an MCP server's url must be http:// or https://, with a host",
                        )
                    })?,
                );
            }
        }
        servers
            .iter()
            .try_for_each(|Destination { host, port }| (self.settings.reach)(host, *port))?;
        // The links that lead to a folder need not exist inside the sandbox.
        let cwd = (!named.starts_with(&self.settings.workspace))
            .then(|| json!(cwd.to_string_lossy()).to_string());
        let changes = [("cwd", cwd.as_deref()), (ADDITIONAL, additional.as_deref())];
        let changes = Vec::from_iter(changes.into_iter().filter(|(_, text)| text.is_some()));
        Ok((!changes.is_empty()).then(|| message.with(&changes)))
    }

    /// Gives the list to pass instead, if it names a folder through a link.
    fn additional_folders(&self, message: &Message) -> Result<Option<String>, Fault> {
        let (mut folders, mut is_linked) = (Vec::new(), false);
        for named in message.body.list(ADDITIONAL)? {
            let named = named.as_str().ok_or_else(|| {
                Fault::invalid_params(format_args!("{ADDITIONAL} must list paths"))
            })?;
            let real = real_folder(Path::new(&*named), &self.settings.granted).ok_or_else(|| {
                Code::WorkspaceRefused.because(format_args!(
                    "the additional directory {named:.4096} is not the absolute path of a folder that the agent can read; \
                     start the launcher with --allow-read or --allow-write for it"
                ))
            })?;
            is_linked |= real != Path::new(&*named);
            folders.push(real.to_string_lossy().into_owned());
        }
        Ok(is_linked.then(|| json!(folders).to_string()))
    }

    fn usable_folder(&self, cwd: &Path) -> Result<PathBuf, Refusal> {
        let Settings {
            workspace, profile, ..
        } = self.settings;
        let real = real_folder(cwd, slice::from_ref(workspace)).ok_or_else(|| {
            Code::WorkspaceRefused.because(format_args!(
                "the session's cwd {:.4096} is not the absolute path of a folder in the workspace {}; \
                 start the launcher there, or name it with --workspace",
                cwd.to_string_lossy(),
                workspace.display()
            ))
        })?;
        check_configuration(&profile.refuse, workspace)?;
        if real != *workspace {
            check_configuration(&profile.refuse, &real)?;
        }
        Ok(real)
    }

    /// Later messages of the client wait too, which keeps a cancellation behind its prompt.
    fn await_sentinel(&mut self, session: String) -> Result<(), Refusal> {
        let Some(sentinel) = &self.settings.profile.sentinel else {
            return Ok(());
        };
        let deadline = Instant::now() + Duration::from_secs(sentinel.timeout_seconds.into());
        let file = self.settings.sentinel_folder.join(&session);
        // The agent chose the id, so it may be a path to some file that exists anyway.
        while !session.contains('/') && !self.failed.contains(&session) {
            if file.symlink_metadata().is_ok_and(|found| found.is_file()) {
                return Ok(());
            }
            if Instant::now() >= deadline {
                break;
            }
            thread::sleep(SENTINEL_POLL);
        }
        let refusal = Code::SentinelMissing.because(format_args!(
            "session {session:?} did not signal within {} s that its safeguards had loaded, so it takes no prompt; \
             see the agent's stderr, and open a new session",
            sentinel.timeout_seconds
        ));
        self.failed.insert(session);
        Err(refusal)
    }
}

/// Where `named` leads, if it is absolute and that is a folder within one of `roots`.
fn real_folder(named: &Path, roots: &[PathBuf]) -> Option<PathBuf> {
    let real = named
        .canonicalize()
        .ok()
        .filter(|real| named.is_absolute() && real.is_dir())?;
    roots
        .iter()
        .any(|root| real.starts_with(root))
        .then_some(real)
}
