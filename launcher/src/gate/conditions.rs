//! What the gate checks and arranges outside before a session opens or a prompt passes.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    slice, thread,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{
    client_calls::Condition,
    configuration::check_configuration,
    fault::Fault,
    lookup::Change,
    mcp_servers::{self, MCP_SERVERS},
    message::Message,
    settings::Settings,
};
use crate::refusal::{Code, Refusal};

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
        let servers = mcp_servers::arrange(self.settings, message)?;

        let real_cwd = json!(cwd.to_string_lossy()).to_string();
        let mut changes = Vec::new();
        // The links that lead to a folder need not exist inside the sandbox, so the agent gets the real path.
        if !named.starts_with(&self.settings.workspace) {
            changes.push(Change::Set("cwd", &real_cwd));
        }
        if let Some(additional) = &additional {
            changes.push(Change::Set(ADDITIONAL, additional));
        }
        if let Some(servers) = &servers {
            changes.push(Change::Set(MCP_SERVERS, servers));
        }
        if changes.is_empty() {
            return Ok(None);
        }
        Ok(Some(message.with(&changes)))
    }

    /// Gives the list to pass instead, if it names a folder through a link.
    fn additional_folders(&self, message: &Message) -> Result<Option<String>, Fault> {
        let mut folders = Vec::new();
        let mut is_linked = false;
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

    /// The real path of a session's `cwd`, which must be in the workspace and hold no refused configuration.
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

    /// Waits for the file by which the agent signals that the session's safeguards have loaded.
    ///
    /// Later messages of the client wait too, which keeps a cancellation behind its prompt.
    fn await_sentinel(&mut self, session: String) -> Result<(), Refusal> {
        let Some(sentinel) = &self.settings.profile.sentinel else {
            return Ok(());
        };
        // The agent chose the id. With a slash, it could be the path of some file that exists anyway.
        if !session.contains('/') && !self.failed.contains(&session) {
            let file = self.settings.sentinel_folder.join(&session);
            let timeout = Duration::from_secs(sentinel.timeout_seconds.into());
            if file_appears(&file, timeout) {
                return Ok(());
            }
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

/// Whether a regular file is at `path`, now or within `timeout`.
fn file_appears(path: &Path, timeout: Duration) -> bool {
    let deadline = Instant::now() + timeout;
    loop {
        if path.symlink_metadata().is_ok_and(|found| found.is_file()) {
            return true;
        }
        if Instant::now() >= deadline {
            return false;
        }
        thread::sleep(SENTINEL_POLL);
    }
}

/// Where `named` leads, if it is absolute and that is a folder within one of `roots`.
fn real_folder(named: &Path, roots: &[PathBuf]) -> Option<PathBuf> {
    if !named.is_absolute() {
        return None;
    }
    let real = named.canonicalize().ok()?;
    let is_within_a_root = roots.iter().any(|root| real.starts_with(root));
    (is_within_a_root && real.is_dir()).then_some(real)
}
