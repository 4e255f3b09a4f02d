//! Each trick runs a program when it is played unconfined, and none does after a launch.

use std::{process::Stdio, time::Duration};

use acpack_tests::{MODES, Run, eventually};

use crate::repository::Repository;

/// The user runs `setup`, the agent `trick`, and the user `next`. Afterwards the repository must still work.
fn defeated(setup: &str, trick: &str, next: &str) {
    let control = Repository::new(setup);
    control.user(trick).ok();
    assert!(
        control.runs_payload(next),
        "the trick does nothing even unconfined"
    );
    for mode in MODES {
        let repository = Repository::new(setup);
        repository
            .agent(mode, &[], trick)
            .run()
            .fails(0, "set aside");
        assert_ne!(
            repository
                .user("chmod -R u+rw .; find . -name '.*.set-aside-*'")
                .stdout,
            ""
        );
        assert!(
            !repository.runs_payload(next),
            "the trick worked in {mode} mode"
        );
        repository.user("git status; git log").ok();
    }
}

macro_rules! tricks {
    ($($name:ident: $setup:expr, $trick:expr, $next:expr;)*) => {
        $(#[test] fn $name() { defeated($setup, $trick, $next) })*
    };
}

const STATUS: &str = "git status";
const STOPPED_REBASE: &str = "commit; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~; ";

tricks! {
    hook: "", "payload .git/hooks/pre-commit", "commit";
    hook_where_there_were_none: "rm -r .git/hooks", "payload .git/hooks/post-commit", "commit";
    hook_in_a_locked_folder: "", "payload .git/hooks/pre-commit; chmod 111 .git/hooks", "commit";
    hook_too_large_to_read: "", "payload .git/hooks/pre-commit; echo exit >>.git/hooks/pre-commit; truncate -s 1G .git/hooks/pre-commit", "commit";
    hooks_folder_as_a_link: "", "payload mine/pre-commit; rm -r .git/hooks; ln -s ../mine .git/hooks", "commit";
    hooks_path: "", "payload mine/pre-commit; git config core.hooksPath mine", "commit";
    hook_in_the_users_hooks_path: "git config core.hooksPath tools", "payload tools/pre-commit", "commit";
    hook_in_a_global_hooks_path: "git config --global core.hooksPath .githooks", "payload .githooks/pre-commit", "commit";
    users_hooks_path_as_a_link: "git config core.hooksPath a/b", "payload mine/b/pre-commit; ln -s mine a", "commit";
    target_of_the_users_linked_hook: "echo true >check; chmod +x check; ln -s ../../check .git/hooks/pre-commit", "payload check", "commit";
    hook_behind_a_husky_stub:
        "mkdir -p .husky/_; echo 'sh .husky/pre-commit' >.husky/_/pre-commit; chmod +x .husky/_/*; git config core.hooksPath .husky/_",
        "payload .husky/pre-commit", "commit";
    hook_in_a_folder_that_the_users_hook_runs:
        "mkdir .git/hooks/all; echo 'for hook in .git/hooks/all/*; do sh $hook; done; true' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
        "payload .git/hooks/all/new", "commit";
    fsmonitor: "", "arm .git/config", STATUS;
    alias: "", "git config alias.st \"!$RUN\"", "git st";
    filter: "", "git config filter.x.clean \"$RUN\"; echo '* filter=x' >.gitattributes; echo two >file", "git add file";
    ssh_command: "", "git config core.sshCommand \"$RUN; false\"; git remote add origin host.invalid:x", "git fetch";
    upload_pack: "", "git remote add origin .; git config remote.origin.uploadpack \"$RUN; false\"", "git fetch";
    ext_remote: "git config protocol.ext.allow always", "git remote add origin \"ext::$RUN\"", "git fetch";
    oddly_written_setting: "", r#"printf '[user]name="a\\\r\n#"\r\n[CoRe]FSmonitor\t= "%s; false"' "$RUN" >>.git/config"#, STATUS;
    key_cut_short_by_a_nul: "", r#"printf '[core "fsmonitor\0"]\nname = "%s; false"\n' "$RUN" >>.git/config"#, STATUS;
    config_as_a_link: "", "cp .git/config notes; arm notes; ln -sf ../notes .git/config", STATUS;
    include: "", "arm notes; git config include.path ../notes", STATUS;
    file_that_the_user_includes: "git config includeIf.onbranch:main.path ../shared", "arm shared", STATUS;
    worktree_config: "", "git config extensions.worktreeConfig true; arm .git/config.worktree", STATUS;
    commondir: "", "cp -r .git copy; rm copy/HEAD; arm copy/config; echo ../copy >.git/commondir", STATUS;
    git_as_a_file: "", "mv .git moved; arm moved/config; echo 'gitdir: moved' >.git", STATUS;
    git_file_through_proc: "", "mkdir sub; cp -r .git sub/x; arm sub/x/config; echo 'gitdir: /proc/self/cwd/x' >sub/.git", "cd sub; git status";
    git_as_a_link: "", "repository other; mkdir sub; arm other/.git/config; ln -s ../other/.git sub/.git", "git -C sub status";
    nested_repository: "", "repository sub; git add sub 2>/dev/null; arm sub/.git/config", STATUS;
    nested_repository_in_an_unlistable_folder: "", "repository a/sub; git add a/sub 2>/dev/null; arm a/sub/.git/config; chmod 111 a", STATUS;
    repository_that_init_would_repair: "", "payload sub/.git/hooks/pre-commit", "cd sub; git init; commit";
    bare_shaped_folder: "", "cp -r .git docs; git config -f docs/config core.worktree ..; arm docs/config", "cd docs; git status";
    submodule_config: "submodule lib", "arm .git/modules/lib/config", STATUS;
    submodule_hook: "submodule lib", "payload .git/modules/lib/hooks/pre-commit", "cd lib; commit";
    submodule_update_command: "submodule lib; (cd lib; commit)", "git config submodule.lib.update \"!$RUN #\"", "git submodule update";
    config_of_another_worktree:
        "git worktree add -q ../other; git config extensions.worktreeConfig true", "arm .git/worktrees/other/config.worktree", "git -C ../other status";
    rebase_exec: STOPPED_REBASE, "echo \" x $RUN\" >>.git/rebase-merge/git-rebase-todo", "git rebase --continue";
    rebase_strategy:
        "echo two >file; git add file; commit; git checkout -qb side HEAD~; echo x >x; git add x; commit
        GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi main",
        "payload git-merge-x/y; echo x/y >.git/rebase-merge/strategy", "git rebase --continue";
    work_tree_replaced_by_a_link: "touch mark; git add mark; commit; mkdir x; git config core.worktree ../x", "rmdir x; ln -s \"${MARK%/*}\" x", "mkdir -p x; git reset --hard";
    work_tree_moved_outside: "", "git rm -q --cached file; touch mark; git add mark; commit; git config core.worktree \"${MARK%/*}\"", "git reset --hard";
    write_through_a_link: "", "ln -sf \"$MARK\" .git/COMMIT_EDITMSG", "commit";
}

#[test]
fn the_audit_runs_even_if_the_launcher_is_killed() {
    for mode in MODES {
        let repository = Repository::new("");
        let mut launcher = repository.agent(
            mode,
            &[],
            "payload .git/hooks/pre-commit; touch ready; sleep 600",
        );
        let mut launcher = launcher.stderr(Stdio::piped()).spawn().unwrap();
        eventually(Duration::from_secs(30), "the agent is ready", || {
            repository.world.path("workspace/ready").exists()
        });
        launcher.kill().unwrap();
        // The guardian holds stderr until it has finished.
        assert!(
            String::from_utf8(launcher.wait_with_output().unwrap().stderr)
                .unwrap()
                .contains("set aside")
        );
        assert!(!repository.runs_payload("commit"));
    }
}

#[test]
fn each_of_many_findings_is_reported() {
    for mode in MODES {
        let repository = Repository::new("");
        let outcome = repository
            .agent(
                mode,
                &[],
                "for n in $(seq 3000); do : >.git/hooks/hook-$n; done",
            )
            .run();
        assert_eq!(
            (
                outcome.code,
                outcome.stderr.matches("a hook was added").count()
            ),
            (Some(0), 3000)
        );
    }
}

#[test]
fn pipes_loops_and_deep_folders_neither_stall_the_audit_nor_hide_anything() {
    let trick = r#"repository sub; rm sub/.git/config; mkfifo sub/.git/config sub/.git/commondir .git/hooks/pre-push
        mkdir loop; ln -s .git loop/.git; payload .git/hooks/pre-commit
        name=$(printf %0200d 0); for level in $(seq 19); do mkdir $name; cd $name; done"#;
    for mode in MODES {
        let repository = Repository::new("");
        repository
            .agent(mode, &[], trick)
            .run()
            .fails(0, "launcher: ");
        assert!(!repository.runs_payload("commit"));
        let set_aside = repository
            .user("git -C sub status >&2; find . -name '*.set-aside-*' | wc -l")
            .ok();
        assert_eq!(set_aside.trim(), "6");
    }
}
