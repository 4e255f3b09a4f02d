//! The sessions that the agent starts by itself. A connection owns each through its parent.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    fault::Fault,
    lookup::Change,
    message::{Message, short_string},
};

const MAX_SUBAGENTS: usize = 16_384;
const ADDITIONAL: &str = "additionalDirectories";

/// An update by which a session announces a child, or describes it again.
pub struct Announcement {
    pub child: String,
    /// The child's folder, if the update names that one and no other.
    only_folder: Option<PathBuf>,
    /// The message without any folder, if it names one.
    without_folders: Option<String>,
}

impl Announcement {
    pub fn read(message: &Message) -> Result<Option<Self>, Fault> {
        if message.method != "session/update" {
            return Ok(None);
        }
        let update = message.body.get("update")?;
        if update.get("sessionUpdate")?.as_str().as_deref() != Some("subagent_update") {
            return Ok(None);
        }
        let mut announcement = Self {
            child: short_string(&update, "sessionId")?.into_owned(),
            only_folder: None,
            without_folders: None,
        };
        let cwd = update.get("cwd")?;
        let has_additional = !update.list(ADDITIONAL)?.is_empty();
        if !has_additional {
            announcement.only_folder = cwd.as_str().map(|folder| PathBuf::from(&*folder));
        }
        if has_additional || !cwd.is_null() {
            let update = update.with(&[Change::Remove("cwd"), Change::Remove(ADDITIONAL)]);
            announcement.without_folders = Some(message.with(&[Change::Set("update", &update)]));
        }
        Ok(Some(announcement))
    }

    /// The line to pass instead, if it must change. A client takes a child's folders for roots of its own, so the
    /// agent may name only `cwd`, which the client chose.
    pub fn confined_to(self, cwd: &Path) -> Option<String> {
        if self.only_folder.as_deref() == Some(cwd) {
            return None;
        }
        self.without_folders
    }
}

struct Ancestry {
    parent: String,
    /// The session at the top, which the client opened.
    root: String,
}

#[derive(Default)]
pub struct Subagents(BTreeMap<String, Ancestry>);

impl Subagents {
    pub fn root_of(&self, child: &str) -> Option<&str> {
        self.0.get(child).map(|ancestry| ancestry.root.as_str())
    }

    /// `parent` is owned already. `is_open` says whether the client has opened a session with the child's id.
    pub fn adopt(&mut self, parent: &str, child: &str, is_open: bool) -> Result<(), Fault> {
        let known = self.0.get(child);
        if known.is_some_and(|ancestry| ancestry.parent == parent) {
            return Ok(());
        }
        if known.is_some() || is_open {
            return Err(Fault::invalid_params(format_args!(
                "session {child:?} is not a child of {parent:?}, and cannot become one"
            )));
        }
        if self.0.len() >= MAX_SUBAGENTS {
            return Err(Fault::invalid_request(format_args!(
                "the open sessions have {MAX_SUBAGENTS} subagents; close some sessions"
            )));
        }
        let ancestry = Ancestry {
            parent: parent.to_owned(),
            root: self.root_of(parent).unwrap_or(parent).to_owned(),
        };
        self.0.insert(child.to_owned(), ancestry);
        Ok(())
    }

    pub fn forget_those_of(&mut self, root: &str) {
        self.0.retain(|_, ancestry| ancestry.root != root);
    }
}
