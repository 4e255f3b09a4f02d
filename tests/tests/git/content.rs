//! A commit made inside has the content that it would have outside, or fails.

use acpack_tests::{MODES, Outcome, Run};

use crate::repository::Repository;

const COMMIT_ALL: &str =
    "git add -A; git commit -qm work; git ls-tree -r HEAD; git log -1 --format='%an %ae %B'";

/// Commits everything inside, and then again outside from the same state. Returns the listing that both gave.
#[track_caller]
fn same_commit(setup: &str) -> String {
    same_commit_reading(&[], setup)
}

/// As [`same_commit`], with a grant for each of these files of the user's home.
#[track_caller]
fn same_commit_reading(files: &[&str], setup: &str) -> String {
    let repository = Repository::new(setup);
    let home = repository.world.path("home");
    let grant = |file| format!("--allow-read={}", home.join(file).display());
    let grants: Vec<String> = files.iter().map(grant).collect();
    let options: Vec<&str> = grants.iter().map(String::as_str).collect();
    let undo = "git reset -q HEAD~";
    let mut listings = Vec::new();
    for mode in MODES {
        listings.push(repository.agent(mode, &options, COMMIT_ALL).run().ok());
        repository.user(undo).ok();
    }
    let outside = repository.user(COMMIT_ALL).ok();
    for (mode, inside) in MODES.iter().zip(listings) {
        assert_eq!(inside, outside, "{mode}");
    }
    outside
}

/// Tries to commit everything inside, and checks that it fails with `message` and commits nothing.
#[track_caller]
fn commit_fails(setup: &str, message: &str) -> Repository {
    let repository = Repository::new(setup);
    for mode in MODES {
        let script = "git add -A; git commit --no-verify -qm work";
        let Outcome { code, stderr, .. } = repository.agent(mode, &[], script).run();
        assert!(
            code != Some(0) && stderr.contains(message),
            "{mode}: {stderr}"
        );
        assert_eq!(repository.user("git rev-list --count HEAD").ok(), "1\n");
    }
    repository
}

/// All that the files of the private home hold.
fn private_home(repository: &Repository, mode: &str) -> String {
    let script = r#"find -L "$HOME" -type f -exec cat {} +"#;
    repository.agent(mode, &[], script).run().ok()
}

#[test]
fn large_files_become_lfs_pointers() {
    let listing = same_commit(
        "git lfs install --skip-repo; echo '*.bin filter=lfs -text' >.gitattributes
        head -c 300000 /dev/zero >large.bin; git lfs pointer --file large.bin | git hash-object --stdin >pointer
        mv pointer \"id-$(cat pointer)\"",
    );
    let pointer = &listing.split_once("id-").unwrap().1[..40];
    assert!(
        listing.contains(&format!("{pointer}\tlarge.bin")),
        "{listing}"
    );
}

#[test]
fn the_default_ignores_and_attributes_apply() {
    let listing = same_commit(
        r"mkdir -p ~/.config/git; echo '*.env' >~/.config/git/ignore; echo '*.txt text' >~/.config/git/attributes
        echo private >local.env; printf 'one\r\n' >a.txt; printf 'one\r\n' >b.raw",
    );
    assert!(listing.contains("a.txt") && !listing.contains("local.env"));
}

#[test]
fn named_files_line_ends_and_filters_apply_through_includes() {
    let listing = same_commit(
        r#"mkdir ~/dotfiles; echo '*.env' >~/dotfiles/ignore; ln -s dotfiles/ignore ~/.ignore
        echo '*.up filter=upper' >~/attributes
        printf '\357\273\277[Core]\r\nExcludesFile = ~/.ignore\r\nattributesFile = ~/attributes\r\nautocrlf = input\r\n' >~/more
        git config --global include.path more
        git config --global filter.upper.clean 'tr a-z A-Z'
        git config --file ~/work user.email work@example.test
        git config --global includeIf.gitdir:workspace/.path work
        echo private >local.env; printf 'one\r\n' >a.txt; echo text >b.up"#,
    );
    assert!(listing.contains("work@example.test") && !listing.contains("local.env"));
}

#[test]
fn global_hooks_run_with_their_helpers() {
    let listing = same_commit(
        r#"mkdir -p ~/hooks/lib; git config --global core.hooksPath '~/hooks'
        echo 'echo Checked >>"$1"' >~/hooks/lib/trailer
        printf '#!/bin/sh\n. "$(dirname "$0")/lib/trailer"\n' >~/script; chmod +x ~/script
        ln -s ../script ~/hooks/commit-msg; echo two >file"#,
    );
    assert!(listing.contains("Checked"));
}

#[test]
fn what_the_repository_names_outside_applies_once_granted() {
    let listing = same_commit_reading(
        &["ignore", "shared", "script"],
        r#"echo '*.env' >~/ignore; git config core.excludesFile ~/ignore
        git config --file ~/shared core.autocrlf input; git config --file ~/shared user.name Overridden
        git config include.path ~/shared; printf '[user]\nname = Local\n' >>.git/config
        printf '#!/bin/sh\necho Checked >>"$1"\n' >~/script; chmod +x ~/script; ln -s ~/script .git/hooks/commit-msg
        echo private >local.env; printf 'one\r\n' >a.txt"#,
    );
    assert!(
        listing.contains("Local") && listing.contains("Checked") && !listing.contains("local.env")
    );
}

#[test]
fn system_settings_merge_drivers_and_defaults_apply() {
    let repository = Repository::new(
        "git config --file ~/system init.defaultBranch lost; git config --file ~/system merge.mine.driver true
        git config --global init.defaultBranch trunk
        git config --file ~/topic pull.rebase true; git config --global includeIf.onbranch:topic.path topic",
    );
    let script = r#"cd "$TMPDIR"; git init -q new; cd new; git branch --show-current
        echo 'f merge=mine' >.gitattributes; echo base >f; git add -A; git commit -qm base
        git switch -qc topic; git config pull.rebase; echo theirs >f; git commit -qam theirs
        git switch -q trunk; echo ours >f; git commit -qam ours; git merge -q --no-edit topic >&2; cat f"#;
    for mode in MODES {
        let mut agent = repository.agent(mode, &[], script);
        agent.env("GIT_CONFIG_SYSTEM", repository.world.path("home/system"));
        assert_eq!(agent.run().ok(), "trunk\ntrue\nours\n");
    }
}

#[test]
fn a_filter_that_cannot_run_inside_fails_the_commit() {
    for scope in ["--global", "--local"] {
        commit_fails(
            &format!(
                r"printf '#!/bin/sh\ntr a-z n-za-m\n' >~/encrypt; chmod +x ~/encrypt
                git config {scope} filter.crypt.clean ~/encrypt; git config {scope} filter.crypt.required false
                echo '*.key filter=crypt' >.gitattributes; echo plain >a.key"
            ),
            "clean filter 'crypt' failed",
        );
    }
}

#[test]
fn what_is_too_large_or_broken_fails_the_commit() {
    for (setup, message) in [
        (
            "mkdir ~/hooks; truncate -s 9M ~/hooks/pre-commit; git config --global core.hooksPath ~/hooks",
            "too large",
        ),
        ("git config --global core.hooksPath ~", "holds your home"),
    ] {
        commit_fails(&format!("echo two >file; {setup}"), message);
    }
}

#[test]
fn no_secret_is_carried() {
    let repository = commit_fails(
        "for key in http.extraHeader credential.helper alias.x user.signingKey github.token core.sshCommand lfs.url \
            url.https://me:swordfish@host.test/.insteadOf remote.origin.url sendemail.smtpPass; do
            git config --global $key swordfish
        done
        mkdir ~/hooks; echo swordfish >~/hooks/.env; git config --global core.hooksPath ~/hooks
        git config --file ~/other user.email swordfish; git config --global 'includeIf.gitdir:~/elsewhere/.path' other
        git config --global filter.hide.clean 'sed s/swordfish/hidden/'
        echo 'file filter=hide' >.gitattributes; echo swordfish >file",
        "may hold a secret",
    );
    for mode in MODES {
        let home = private_home(&repository, mode);
        assert!(
            home.contains("Test User") && !home.contains("swordfish"),
            "{home}"
        );
    }
}

#[test]
fn nothing_that_an_agent_can_write_brings_a_private_file_in() {
    for setup in [
        "git config commit.template ~/private",
        "ln -s ~/private .git/hooks/pre-commit",
        "git config core.excludesFile ignore; ln -s ~/private ignore",
        "git config include.path ../shared; git config --file shared core.excludesFile ~/private",
        "git config core.hooksPath hooks; mkdir hooks; ln -s ~/private hooks/pre-commit",
        "git config --global include.path \"$PWD/mine\"; git config --file mine commit.template ~/private",
        "mv .git other; echo 'gitdir: other' >.git; git config core.excludesFile ~/private",
    ] {
        let setup = format!("echo swordfish >~/private; chmod +x ~/private; {setup}");
        let repository = commit_fails(&setup, "an agent can change");
        for mode in MODES {
            assert!(
                !private_home(&repository, mode).contains("swordfish"),
                "{setup}"
            );
        }
    }
}

#[test]
fn each_launch_rewrites_a_kept_home() {
    for mode in MODES {
        let repository = Repository::new(
            "echo '*.env' >~/ignore; git config --global core.excludesFile ~/ignore; mkdir ~/kept; touch a.env",
        );
        let session = ["--session", "one"];
        let kept = repository.world.path("home/kept");
        let tamper = format!("rm -r ~/.config/git ~/.gitconfig; ln -s {kept:?} ~/.config/git");
        repository.agent(mode, &session, &tamper).run().ok();
        let status = repository.agent(mode, &session, "git status --short").run();
        assert_eq!(status.ok(), "");
        assert_eq!(kept.read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_user_who_signs_is_told_that_the_agent_does_not() {
    let notice = "launcher: you sign your commits, but the agent's will be unsigned\n";
    for (setup, expected) in [
        ("git config --global commit.gpgSign true", notice),
        (
            "git config commit.gpgSign yes; git config tag.gpgSign yes",
            notice,
        ),
        (
            "git config --global commit.gpgSign true; git config commit.gpgSign off",
            "",
        ),
    ] {
        let repository = Repository::new(setup);
        for mode in MODES {
            let script = format!(
                "git commit -q --allow-empty -m x; git tag -m x {mode}; git log -1 --format=%G?"
            );
            let outcome = repository.agent(mode, &[], &script).run();
            assert_eq!(outcome.stderr, expected);
            assert_eq!(outcome.ok(), "N\n");
        }
    }
}

#[test]
fn a_submodule_commits_unsigned_but_never_unfiltered() {
    let repository = Repository::new(
        r"git clone -q . ../origin; git -c protocol.file.allow=always submodule -q add ../origin libs/one; cd libs/one
        printf '#!/bin/sh\ntr a-z n-za-m\n' >~/encrypt; chmod +x ~/encrypt
        git config filter.crypt.clean ~/encrypt; git config commit.gpgSign true
        echo '*.key filter=crypt' >.gitattributes; echo plain >a.key",
    );
    for mode in MODES {
        let script = "cd libs/one; git commit -q --allow-empty -m unsigned; git add a.key";
        let outcome = repository.agent(mode, &[], script).run();
        outcome.fails(128, "clean filter 'crypt' failed");
    }
}

#[test]
fn a_submodule_that_the_search_did_not_reach_is_not_committed_unfiltered() {
    let repository = Repository::new(
        r"git clone -q . ../origin; git -c protocol.file.allow=always submodule -q add ../origin libs/one
        (cd .git/modules; seq 10000 | xargs touch); cd libs/one
        git config filter.crypt.clean false; echo '*.key filter=crypt' >.gitattributes; echo plain >a.key",
    );
    for mode in MODES {
        let outcome = repository
            .agent(mode, &[], "git -C libs/one add a.key")
            .run();
        outcome.fails(128, "set filter.crypt.required to true");
    }
}

#[test]
fn the_system_attributes_come_before_the_users() {
    let repository = Repository::new(
        "mkdir -p ../prefix/bin ../prefix/etc ~/.config/git; ln -s \"$(command -v git)\" ../prefix/bin/git
        printf '* one=system two=system' >../prefix/etc/gitattributes; echo '* two=user' >~/.config/git/attributes",
    );
    let path = format!(
        "{}:/usr/bin:/bin",
        repository.world.path("prefix/bin").display()
    );
    for mode in MODES {
        let mut agent = repository.agent(mode, &[], "git check-attr one two -- file");
        let outcome = agent.env("PATH", &path).run();
        assert_eq!(outcome.ok(), "file: one: system\nfile: two: user\n");
    }
}

#[test]
fn an_include_by_its_full_path_applies() {
    let listing = same_commit_reading(
        &["shared"],
        r"git config --file ~/shared core.autocrlf input; git config --file ~/shared user.name Shared
        git config include.path ~/shared; printf 'one\r\n' >a.txt",
    );
    assert!(listing.contains("Shared"));
}

#[test]
fn the_system_configuration_seems_absent_without_the_launchers_variables() {
    let repository = Repository::new("git config --file ~/system http.extraHeader swordfish");
    let system = repository.world.path("home/system");
    // The first command meets this machine's own file, if it has one.
    let script = format!(
        "env -i /usr/bin/git status --short
        env -i GIT_CONFIG_SYSTEM={system:?} /usr/bin/git config --list; ! cat {system:?} 2>/dev/null"
    );
    for mode in MODES {
        let mut agent = repository.agent(mode, &[], &script);
        let outcome = agent.env("GIT_CONFIG_SYSTEM", &system).run();
        assert_eq!(outcome.stderr, "", "{mode}");
        let listed = outcome.ok();
        assert!(listed.contains("core.bare") && !listed.contains("swordfish"));
    }
}

#[test]
fn settings_in_the_environment_apply_and_bring_no_secret() {
    let repository = Repository::new(
        r"echo '*.env' >~/ignore; git config core.autocrlf false; git config user.name Local
        git config --global --unset user.email; echo private >local.env; printf 'one\r\n' >a.txt",
    );
    let variables = [
        ("GIT_AUTHOR_NAME", "Author"),
        ("GIT_AUTHOR_EMAIL", "author@example.test"),
        ("EMAIL", "default@example.test"),
        ("GIT_CONFIG_COUNT", "3"),
        ("GIT_CONFIG_KEY_0", "core.excludesFile"),
        ("GIT_CONFIG_VALUE_0", "~/ignore"),
        ("GIT_CONFIG_KEY_1", "http.https://host.test/.extraHeader"),
        ("GIT_CONFIG_VALUE_1", "swordfish"),
        ("GIT_CONFIG_KEY_2", "Core.AutoCRLF"),
        ("GIT_CONFIG_VALUE_2", "input"),
    ];
    let exports = variables.map(|(name, value)| format!("export {name}='{value}'\n"));
    let commit = format!("{COMMIT_ALL}; git log -1 --format=%ce");
    let outside = repository.user(&(exports.concat() + &commit)).ok();
    assert!(outside.contains("Author author@example.test") && !outside.contains("local.env"));
    let script = format!("{commit}; ! grep -rq swordfish ~ && ! env | grep -q swordfish");
    for mode in MODES {
        repository.user("git reset -q HEAD~").ok();
        let inside = repository.agent(mode, &[], &script).envs(variables).run();
        assert_eq!(inside.ok(), outside, "{mode}");
    }
}
