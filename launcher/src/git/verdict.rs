//! What to do about one file, given what the user had there and what is there now.

use std::{collections::HashSet, path::Path};

use super::{
    config::{self, Setting},
    files::Item,
    harmless,
    roots::Roots,
    trace::Role,
};

const MAX_KEYS_NAMED: usize = 12;

#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// What the survey found.
    pub before: Option<&'a Item>,
    /// The same, unless it may have been the work of another session's agent.
    pub restorable: Option<&'a Item>,
    pub now: Option<&'a Item>,
}

/// What is there now is set aside.
pub struct Correction {
    /// What the agent did.
    pub fault: String,
    /// What takes its place.
    pub replacement: Option<Item>,
}

/// Nothing if the file may stay as it is.
pub fn judge(role: Role, folder: &Path, change: Change, roots: &Roots) -> Option<Correction> {
    let Change {
        before,
        restorable,
        now,
    } = change;
    if before == now || (restorable.is_none() && matches!(now, None | Some(Item::Folder))) {
        return None;
    }
    let text = now.and_then(Item::bytes);
    let (what, may_stay) = match role {
        Role::Hook => ("a hook", false),
        Role::Link => ("a link that git would follow", false),
        Role::Config => match text
            .or(now.is_none().then_some(&[]))
            .and_then(|text| Some((text, config::parse(text)?)))
        {
            Some((text, settings)) => return judge_config(folder, change, text, &settings, roots),
            None => ("configuration that cannot be read", false),
        },
        Role::RebaseList => match now {
            Some(Item::File { bytes, mode }) => return judge_rebase_list(before, bytes, *mode),
            _ => ("a rebase's list that cannot be read", now.is_none()),
        },
        Role::GitFile => {
            let leads_inside = text.is_some_and(|text| harmless::gitfile(text, folder, roots));
            (
                "a pointer to another repository",
                now.is_none() || (before.is_none() && leads_inside),
            )
        }
        Role::CommonDir => (
            "a pointer to another repository",
            text.map_or(now.is_none(), |text| harmless::commondir(text, folder)),
        ),
        Role::MergeStrategy => (
            "a merge program",
            text.map_or(now.is_none(), harmless::merge_strategy),
        ),
        Role::Remote => ("a remote outside the configuration", now.is_none()),
    };
    let verb = match (before, now) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    };
    (!may_stay).then(|| Correction {
        fault: format!("{what} was {verb}"),
        replacement: restorable.cloned(),
    })
}

/// Cuts out the new settings that are not harmless, and puts back those of the user's that were not.
fn judge_config(
    folder: &Path,
    Change {
        before,
        restorable,
        now,
    }: Change,
    text: &[u8],
    settings: &[(Setting, std::ops::Range<usize>)],
    roots: &Roots,
) -> Option<Correction> {
    let had = before
        .and_then(Item::bytes)
        .and_then(config::parse)
        .unwrap_or_default();
    let had: Vec<&Setting> = had.iter().map(|(setting, _)| setting).collect();
    let users: HashSet<&Setting> = had.iter().copied().collect();
    // Judging a work tree reads the disk, so only the one that git would use is judged.
    let is_work_tree = |setting: &Setting| setting.key() == "core.worktree";
    let last_work_tree = settings
        .iter()
        .rfind(|(setting, _)| is_work_tree(setting))
        .map(|(_, span)| span);
    let (kept, cut): (Vec<_>, Vec<_>) = settings.iter().partition(|(setting, span)| {
        let is_overridden = is_work_tree(setting) && Some(span) != last_work_tree;
        users.contains(setting) || (!is_overridden && harmless::setting(setting, folder, roots))
    });
    let kept: HashSet<&Setting> = kept.into_iter().map(|(setting, _)| setting).collect();
    let cut_keys: HashSet<String> = cut.iter().map(|(setting, _)| setting.key()).collect();
    // Git itself drops `core.worktree` when a submodule is moved or deinitialised.
    let guards =
        |setting: &Setting| !is_work_tree(setting) && !harmless::setting(setting, folder, roots);
    let is_lost = |setting: &&Setting| {
        !kept.contains(setting) && (cut_keys.contains(&setting.key()) || guards(setting))
    };
    let lost: Vec<&Setting> = had
        .iter()
        .copied()
        .filter(|setting| restorable.is_some() && is_lost(setting))
        .collect();
    if cut.is_empty() && lost.is_empty() {
        return None;
    }

    let mut keys: Vec<_> = cut_keys
        .iter()
        .cloned()
        .chain(lost.iter().map(|setting| setting.key()))
        .collect();
    keys.sort();
    keys.dedup();
    let more = if keys.len() > MAX_KEYS_NAMED {
        " and more"
    } else {
        ""
    };
    keys.truncate(MAX_KEYS_NAMED);
    let fault = format!(
        "settings that may run a program were changed ({}{more})",
        keys.join(", ")
    );
    let only_the_users = kept.iter().chain(&lost).copied().collect::<HashSet<_>>() == users;
    let Some(Item::File { mode, .. }) = now.filter(|_| !(only_the_users && restorable.is_some()))
    else {
        return Some(Correction {
            fault,
            replacement: restorable.cloned(),
        });
    };
    let (mut bytes, mut from) = (Vec::new(), 0);
    for (_, span) in cut {
        bytes.extend(&text[from..span.start]);
        from = span.end;
    }
    bytes.extend(&text[from..]);
    if !lost.is_empty() {
        // Two, since the text may end in a backslash that would swallow one.
        bytes.extend(b"\n\n");
        lost.iter().for_each(|setting| setting.write(&mut bytes));
    }
    Some(Correction {
        fault,
        replacement: Some(Item::File { bytes, mode: *mode }),
    })
}

/// Cuts out the new `exec` lines, so that the rebase can go on.
fn judge_rebase_list(before: Option<&Item>, text: &[u8], mode: u32) -> Option<Correction> {
    let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n');
    let users: HashSet<_> = lines(before.and_then(Item::bytes).unwrap_or_default()).collect();
    let bytes: Vec<u8> = lines(text)
        .filter(|line| harmless::rebase_line(line) || users.contains(line))
        .flatten()
        .copied()
        .collect();
    let fault = "a command was added to an unfinished rebase".to_owned();
    (bytes != text).then_some(Correction {
        fault,
        replacement: Some(Item::File { bytes, mode }),
    })
}
