//! What an upgrade has to tell its user.

use serde::Serialize;

use crate::diff::Change;

#[derive(Default, Serialize)]
pub struct Review {
    /// The values of the manifest that move with the version.
    pub moved: Vec<Change<String>>,
    pub findings: Vec<Finding>,
}

/// Something that needs a look.
#[derive(Serialize)]
pub struct Finding {
    /// The part of the manifest, such as `patch lib/main.js`.
    pub subject: String,
    /// Whether the upgrade cannot be accepted until someone has edited the manifest.
    pub needs_edit: bool,
    pub message: String,
    /// What upstream changed, as lines of a diff.
    pub diff: Vec<String>,
}

impl Review {
    pub fn record_move(&mut self, name: String, from: &str, to: &str) {
        self.moved.push(Change {
            name,
            from: Some(from.to_owned()),
            to: Some(to.to_owned()),
        });
    }

    pub fn remark(&mut self, subject: String, message: String) {
        self.add(subject, message, false);
    }

    pub fn demand_edit(&mut self, subject: String, message: String) {
        self.add(subject, message, true);
    }

    fn add(&mut self, subject: String, message: String, needs_edit: bool) {
        self.findings.push(Finding {
            subject,
            needs_edit,
            message,
            diff: Vec::new(),
        });
    }

    pub fn edits_needed(&self) -> usize {
        let demands = self.findings.iter().filter(|finding| finding.needs_edit);
        demands.count()
    }
}
