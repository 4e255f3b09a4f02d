//! The workspace guard as Seatbelt's own rules.
//!
//! Seatbelt judges a path by its text alone, and never a file's content. So where the Linux guard checks a change to
//! git's configuration, these rules deny it.

/// Operations that are denied on the paths that a regular expression matches.
pub struct Denial {
    pub operations: &'static str,
    pub pattern: String,
}

/// The denials beneath a guarded folder. If that folder is a git directory itself, its name need not be `.git`.
pub fn denials(is_git_directory: bool) -> Vec<Denial> {
    let dot_git = format!(r"/\.{}", any_case("git"));
    let nested = format!("/({})/.+", any_case("modules|worktrees"));
    let git_directory = if is_git_directory {
        String::new()
    } else {
        format!("{dot_git}({nested})?")
    };
    let deny = |operations, pattern| Denial {
        operations,
        pattern,
    };
    vec![
        deny(
            "file-write*",
            format!("{git_directory}/{}(/|$)", any_case("hooks")),
        ),
        deny(
            "file-write*",
            format!(
                "{git_directory}/({})$",
                any_case(r"config|config\.worktree|commondir")
            ),
        ),
        deny("file-write*", format!("{dot_git}$")),
        deny(
            "file-write-unlink",
            format!("{git_directory}/(objects|refs|modules|worktrees)$"),
        ),
        deny(
            "file-write-unlink file-write-data",
            format!("{git_directory}/objects/(../[0-9a-f]+|pack/pack-[^/]+)$"),
        ),
    ]
}

/// Most volumes ignore letter case, and a new file has the spelling that its maker chose.
fn any_case(pattern: &str) -> String {
    let both = |letter: char| {
        if letter.is_ascii_lowercase() {
            format!("[{letter}{}]", letter.to_ascii_uppercase())
        } else {
            letter.to_string()
        }
    };
    pattern.chars().map(both).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Seatbelt's expressions are POSIX's extended ones, as `grep -E` reads them.
    fn is_denied(path: &str) -> bool {
        denials(false).iter().any(|denial| {
            let script = r#"printf '%s\n' "$1" | grep -qE "$2""#;
            Command::new("sh")
                .args(["-c", script, "sh", path, &denial.pattern])
                .status()
                .unwrap()
                .success()
        })
    }

    #[test]
    fn hooks_configuration_and_objects_are_denied_and_the_rest_is_not() {
        for path in [
            "/w/.git/hooks/a",
            "/w/a/.GIT/Config",
            "/w/.git/modules/a/b/hooks",
            "/w/a/.git",
            "/w/.git/objects/ab/cd01",
        ] {
            assert!(is_denied(path), "{path}");
        }
        for path in [
            "/w/src/hooks/a",
            "/w/config",
            "/w/.git/index",
            "/w/.git/refs/heads/config",
            "/w/.git/objects/ab/tmp_obj_1",
        ] {
            assert!(!is_denied(path), "{path}");
        }
    }
}
