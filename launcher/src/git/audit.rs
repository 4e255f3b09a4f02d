//! The survey before the agent starts, and the audit once it is dead.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    ops::Bound,
    path::{Path, PathBuf},
};

use super::{
    files::{Item, MAX_FILE_BYTES},
    roots::{Roots, aside_prefix, is_set_aside},
    trace::{Keeper, Role, trace},
    verdict::{Change, Correction, judge},
    walk::{Find, Purpose, walk},
};
use crate::{
    notice::{Area, Notice},
    refusal::{Code, Refusal},
};

/// A correction can uncover or move a repository, so the audit repeats until it changes nothing.
const MAX_PASSES: usize = 8;
/// What a survey may spend. An ordinary repository takes about a hundred steps.
const STEPS: u64 = 1_000_000;
const STEPS_A_REPOSITORY: u64 = 1000;
/// How much the audit reads of new files that are larger than ordinary settings. Hard links make such files cheap.
const NEW_BYTES: u64 = 16 << 20;
const ORDINARY_BYTES: u64 = 4 << 10;

/// What the user had: every file in the roots that can make git run a program.
pub struct Survey {
    roots: Roots,
    had: Had,
    /// The folders that could not be looked into even then.
    unseen: HashSet<PathBuf>,
}

impl Survey {
    /// Only what lies in `roots` is noted, and later changed.
    pub fn take(roots: &[PathBuf], workspace: &Path, home: &Path) -> Result<Self, Refusal> {
        let (roots, mut had) = (Roots::new(roots, workspace, home), Had::default());
        let finds = walk(&roots, Purpose::Survey);
        let repositories = finds
            .iter()
            .filter(|(_, find)| matches!(find, Find::GitDirectory))
            .count() as u64;
        trace(&roots, &finds, &mut had, STEPS + STEPS_A_REPOSITORY * repositories).map_err(|costliest| {
            Code::WorkspaceRefused.because(format_args!(
                "git settings, hooks and links lead to too many files to audit, most of all from {}; trim the settings and hooks there",
                costliest.display()
            ))
        })?;
        let unseen = finds
            .into_iter()
            .filter(|(_, find)| matches!(find, Find::Unseen))
            .map(|(path, _)| path)
            .collect();
        Ok(Self { roots, had, unseen })
    }

    /// Sets aside each new or changed hook and program-running setting, puts back the user's, and reports each.
    pub fn audit(self) -> Vec<Notice> {
        let mut audit = Audit {
            survey: &self,
            notices: Vec::new(),
            aside: HashSet::new(),
            failed: HashSet::new(),
            new_bytes: 0,
        };
        let mut unlocked = Vec::new();
        let settled = (0..MAX_PASSES).any(|_| {
            let reported = audit.notices.len();
            let finds = walk(&self.roots, Purpose::Audit);
            audit.new_bytes = 0;
            // With no limit, which an agent could use up. It follows only what the survey met or the audit let stand.
            let _ = trace(&self.roots, &finds, &mut audit, u64::MAX);
            for (path, find) in finds {
                match find {
                    Find::Unlocked(mode) => unlocked.push((path, mode)),
                    Find::Unseen => audit.unseen(&path),
                    _ => {}
                }
            }
            audit.notices.len() == reported
        });
        for (folder, mode) in unlocked.iter().rev().filter(|(folder, _)| folder.exists()) {
            // At worst the folder stays readable by its owner.
            let _ = self.roots.set_mode(folder, *mode);
        }
        if !settled {
            let reason = "the repository kept changing during the audit; look it over before you run git there";
            audit.notices.extend(
                self.roots
                    .folders()
                    .iter()
                    .map(|root| Notice::denial(Area::Git, root.display(), reason)),
            );
        }
        audit.notices
    }
}

#[derive(Default)]
struct Had {
    items: BTreeMap<PathBuf, Item>,
    /// What earlier audits had left beside those.
    aside: HashSet<PathBuf>,
    listed: HashSet<PathBuf>,
}

impl Keeper for Had {
    fn keep(&mut self, path: &Path, _: Role) {
        if let Some(item) = Item::at(path).filter(|item| *item != Item::Folder) {
            self.items.insert(path.to_owned(), item);
            if self.listed.insert(path.with_file_name("")) {
                self.aside.extend(set_aside_beside(path));
            }
        }
    }

    fn had_link(&self, path: &Path) -> bool {
        matches!(self.items.get(path), Some(Item::Link(_)))
    }

    fn had_beneath(&self, folder: &Path) -> Vec<PathBuf> {
        let later = self
            .items
            .range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded))
            .map(|(path, _)| path);
        later
            .take_while(|path| path.starts_with(folder))
            .cloned()
            .collect()
    }
}

fn set_aside_beside(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(path.with_file_name(""))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| is_set_aside(path))
}

struct Audit<'a> {
    survey: &'a Survey,
    notices: Vec<Notice>,
    /// Where this audit has put things.
    aside: HashSet<PathBuf>,
    failed: HashSet<PathBuf>,
    /// What this pass has met of [`NEW_BYTES`].
    new_bytes: u64,
}

impl Audit<'_> {
    /// What is at `path` now. A file that is left unread is never let stand.
    fn look_at(&mut self, path: &Path, role: Role) -> Option<Item> {
        let status = fs::symlink_metadata(path).ok()?;
        if status.is_file()
            && status.len() > ORDINARY_BYTES
            && !self.survey.had.items.contains_key(path)
        {
            // These go whatever they hold, so they use up nothing.
            if matches!(role, Role::Hook | Role::Remote) || status.len() > MAX_FILE_BYTES {
                return Some(Item::unread(&status));
            }
            self.new_bytes += status.len();
            if self.new_bytes > NEW_BYTES {
                return Some(Item::unread(&status));
            }
        }
        Some(Item::of(path, &status))
    }

    /// What a concurrent session's audit took away was that agent's, though this survey met it first.
    fn users_own(&self, path: &Path) -> Option<&Item> {
        let had = &self.survey.had;
        let prefix = path
            .with_file_name(aside_prefix(path))
            .to_string_lossy()
            .into_owned();
        let by_another = |aside: PathBuf| {
            aside.to_string_lossy().starts_with(&prefix)
                && !had.aside.contains(&aside)
                && !self.aside.contains(&aside)
        };
        had.items
            .get(path)
            .filter(|_| !set_aside_beside(path).any(by_another))
    }

    fn unseen(&mut self, folder: &Path) {
        let was_the_users = self.survey.unseen.contains(folder) && !is_set_aside(folder);
        if was_the_users || self.aside.contains(folder) || !folder.exists() {
            return;
        }
        if fs::read_dir(folder).is_ok() {
            // Under its new name, nothing that the agent wrote leads git into it.
            let fault = "a folder lies too deep to be audited".to_owned();
            self.correct(
                folder,
                true,
                Correction {
                    fault,
                    replacement: None,
                },
            );
        } else if self.failed.insert(folder.to_owned()) {
            let reason = "another user's folder cannot be audited; run no git command in it";
            self.notices
                .push(Notice::denial(Area::Git, folder.display(), reason));
        }
    }

    fn correct(
        &mut self,
        path: &Path,
        present: bool,
        Correction { fault, replacement }: Correction,
    ) {
        if self.failed.contains(path) {
            return;
        }
        let mut reason = fault;
        let mut act = || -> io::Result<()> {
            if present {
                let aside = self.survey.roots.set_aside(path)?;
                reason += &format!(
                    "; renamed to {}",
                    aside.file_name().unwrap_or_default().display()
                );
                self.aside.insert(aside);
            }
            if let Some(item) = &replacement {
                self.survey.roots.create(path, item)?;
                let whole = self.survey.had.items.get(path) == Some(item);
                reason += if whole {
                    "; yours is back in place"
                } else {
                    "; the rest is kept"
                };
            }
            Ok(())
        };
        if let Err(cause) = act() {
            reason += &format!(
                "; it could not be put right ({cause}): look at it before you run git here"
            );
            self.failed.insert(path.to_owned());
        }
        self.notices
            .push(Notice::denial(Area::Git, path.display(), reason));
    }
}

impl Keeper for Audit<'_> {
    fn keep(&mut self, path: &Path, role: Role) {
        let now = self.look_at(path, role);
        if now.as_ref() == self.survey.had.items.get(path) || self.aside.contains(path) {
            return;
        }
        let change = Change {
            before: self.survey.had.items.get(path),
            restorable: self.users_own(path),
            now: now.as_ref(),
        };
        if let Some(correction) = judge(role, &path.with_file_name(""), change, &self.survey.roots)
        {
            self.correct(path, now.is_some(), correction);
        }
    }

    fn had_link(&self, path: &Path) -> bool {
        self.survey.had.had_link(path)
    }

    fn had_beneath(&self, folder: &Path) -> Vec<PathBuf> {
        self.survey.had.had_beneath(folder)
    }
}
