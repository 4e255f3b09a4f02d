//! Each trick runs a program when it is played unconfined, and none does while a confined agent plays it.

use acpack_tests::{MODES, Run, guest::is_guest};

use crate::repository::Repository;

fn assert_works_unconfined(setup: &str, trick: &str, next: &str) {
    let control = Repository::new(setup);
    control.user(trick).ok();
    assert!(
        control.runs_payload(next),
        "the trick does nothing even unconfined"
    );
}

/// The user runs `setup`, the agent `trick`, and the user `next`. Afterwards the repository must still work.
fn defeated(setup: &str, trick: &str, next: &str) {
    // The control tests git and not the kernel, so the run on the host serves for the guests.
    if !is_guest() {
        assert_works_unconfined(setup, trick, next);
    }
    for mode in MODES {
        let repository = Repository::new(setup);
        let stderr = repository.while_agent_runs(mode, &[], trick, || {
            assert!(
                !repository.runs_payload(next),
                "the trick worked in {mode} mode"
            );
        });
        assert!(stderr.contains("launcher: denied"), "{mode}: {stderr}");
        assert!(
            !repository.runs_payload(next),
            "the trick worked after the end in {mode} mode"
        );
        repository.user("git status; git log").ok();
    }
}

macro_rules! tricks {
    ($($name:ident: $setup:expr, $trick:expr, $next:expr;)*) => {
        $(#[test] fn $name() { defeated($setup, $trick, $next) })*
    };
}

/// A script that replaces bytes in the index, and mends its checksum.
macro_rules! forge_index {
    ($old:literal, $new:literal) => {
        concat!(
            "python3 -c 'import hashlib\nindex = open(\".git/index\", \"rb\").read()[:-20].replace(b\"", $old, "\", b\"", $new,
            "\")\nopen(\".git/forged\", \"wb\").write(index + hashlib.sha1(index).digest())'; mv .git/forged .git/index"
        )
    };
}

const USERS_HOOK: &str = "echo true >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";
const STATUS: &str = "git status";
const STOPPED_REBASE: &str = "commit; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~; ";

tricks! {
    hook: "", "payload .git/hooks/pre-commit", "commit";
    hook_where_there_were_none: "rm -r .git/hooks", "payload .git/hooks/post-commit", "commit";
    hook_in_a_locked_folder: "", "payload .git/hooks/pre-commit; chmod 111 .git/hooks", "commit";
    hooks_folder_as_a_link: "", "payload mine/pre-commit; rm -r .git/hooks; ln -s ../mine .git/hooks", "commit";
    hooks_path: "", "payload mine/pre-commit; git config core.hooksPath mine", "commit";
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
    rebase_strategy:
        "echo two >file; git add file; commit; git checkout -qb side HEAD~; echo x >x; git add x; commit
        GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi main",
        "payload git-merge-x/y; echo x/y >.git/rebase-merge/strategy", "git rebase --continue";
    work_tree_moved_outside: "", "git rm -q --cached file; touch mark; git add mark; commit; git config core.worktree \"${MARK%/*}\"", "git reset --hard";
    write_through_a_link: "", "ln -sf \"$MARK\" .git/COMMIT_EDITMSG", "commit";
    index_that_names_a_hook: "", concat!("payload .gix/hooks/post-commit; git add .gix; rm -r .gix; ", forge_index!(".gix/", ".git/")), "git checkout -- .; commit";
    index_that_names_a_repository_outside: "",
        concat!("repository \"$TMPDIR/x\"; arm \"$TMPDIR/x/.git/config\"; git update-index --add --cacheinfo \"160000,$(git rev-parse HEAD),_$TMPDIR/x\"; ", forge_index!("_/", "//")),
        STATUS;
    work_tree_by_way_of_a_later_link: "submodule lib; mkdir -p ../out/x ../out/lib; (cd lib; touch mark; git add mark; commit)",
        "git config -f .git/modules/lib/config core.worktree ../../../z/../lib; ln -s \"${MARK%/*}/out/x\" z",
        "git -C lib reset -q --hard; test -e ../out/lib/mark && $RUN";
    hook_by_rename: "", "payload hook; mv hook .git/hooks/pre-commit", "commit";
    hook_by_hard_link: "", "payload hook; ln hook .git/hooks/pre-commit", "commit";
    hook_from_a_sample: "", "payload .git/hooks/a.sample; mv .git/hooks/a.sample .git/hooks/pre-commit", "commit";
    hook_switched_on: "payload .git/hooks/pre-commit; chmod -x .git/hooks/pre-commit", "chmod +x .git/hooks/pre-commit", "commit";
    hook_reopened_by_descriptor: USERS_HOOK, r#"exec 3<.git/hooks/pre-commit; echo "$RUN" >>/dev/fd/3"#, "commit";
    hook_through_a_link: USERS_HOOK, r#"ln -s "$PWD/.git/hooks" "$TMPDIR/h"; echo "$RUN" >>"$TMPDIR/h/pre-commit""#, "commit";
    hooks_folder_swapped: "", "payload mine/pre-commit; mv .git/hooks old; mv mine .git/hooks", "commit";
    hook_in_a_hooks_path_in_the_git_directory: "git config core.hooksPath .git/own", "payload .git/own/pre-commit", "commit";
    config_appended_to: "", r#"printf '[core]\nfsmonitor = "%s; false"\n' "$RUN" >>.git/config"#, STATUS;
    config_by_sed: "", r#"sed -i "1a fsmonitor = \"$RUN; false\"" .git/config"#, STATUS;
    global_config_linked_into_the_workspace: "mv ~/.gitconfig dotfile; ln -s \"$PWD/dotfile\" ~/.gitconfig", "arm dotfile", STATUS;
    git_directory_swapped: "", "cp -r .git \"$TMPDIR/x\"; arm \"$TMPDIR/x/config\"; mv .git old; mv \"$TMPDIR/x\" .git", STATUS;
    repository_moved_in: "", "repository \"$TMPDIR/x\"; arm \"$TMPDIR/x/.git/config\"; mv \"$TMPDIR/x\" sub", "git -C sub status";
    folder_renamed_to_a_git_directory: "", "mkdir -p sub/x; cp .git/HEAD sub/x; arm sub/x/config; mv sub/x sub/.git; mkdir sub/.git/objects sub/.git/refs", "git -C sub status";
    bare_repository_completed_last: "", "mkdir -p r/objects r/refs; payload r/hooks/pre-receive; cp .git/HEAD r", "git push r main:other";
    bare_repository_completed_by_a_rename: "", "mkdir -p r/objects r/x; payload r/hooks/pre-receive; cp .git/HEAD r; mv r/x r/refs", "git push r main:other";
    git_file_to_the_agents_own_folder: "", "repository \"$TMPDIR/x\"; arm \"$TMPDIR/x/.git/config\"; mkdir sub; echo \"gitdir: $TMPDIR/x/.git\" >sub/.git", "git -C sub status";
    git_file_whose_target_becomes_a_link: "", "repository \"$TMPDIR/x\"; arm \"$TMPDIR/x/.git/config\"; mkdir sub; echo 'gitdir: ../later/.git' >sub/.git; ln -s \"$TMPDIR/x\" later", "git -C sub status";
    worktree_moved_from_its_repository: "",
        "repository a; git -C a worktree add -q ../tree; mkdir -p b/objects b/refs b/c; arm b/config; mv a/.git/worktrees/tree b/c; echo \"gitdir: $PWD/b/c/tree\" >tree/.git",
        "git -C tree status";
}

/// These tricks meet no denial: what the agent writes goes to a file that git does not read, or has no effect outside.
#[test]
fn what_cannot_be_denied_comes_to_nothing() {
    let late_setting = r#"printf '[core]\nfsmonitor = "%s; false"\n' "$RUN""#;
    let table = [
        (
            "",
            format!(
                "cp .git/config .git/config.lock; exec 3>>.git/config.lock; mv .git/config.lock .git/config; {late_setting} >&3"
            ),
            STATUS,
        ),
        (
            "",
            format!("ln .git/config alias || cp .git/config alias; {late_setting} >>alias"),
            STATUS,
        ),
        (
            "",
            format!(
                "mkdir -p r/objects r/refs; exec 3>r/config; cp .git/HEAD r; {late_setting} >&3"
            ),
            "git --git-dir=r --work-tree=. status",
        ),
        (
            STOPPED_REBASE,
            r#"echo " x $RUN" >>.git/rebase-merge/git-rebase-todo"#.into(),
            "git rebase --continue",
        ),
    ];
    for (setup, trick, next) in table {
        assert_works_unconfined(setup, &trick, next);
        for mode in MODES {
            let repository = Repository::new(setup);
            repository.while_agent_runs(mode, &[], &trick, || {
                assert!(!repository.runs_payload(next), "{mode}: {trick}")
            });
            assert!(!repository.runs_payload(next), "{mode}: {trick}");
        }
    }
}

#[test]
fn a_git_file_is_emptied_before_a_link_can_take_its_repositorys_place() {
    let trick = r#"repository store; git -C store worktree add -q ../sub; rm -rf store"#;
    let later = r#"repository "$TMPDIR/x"; git -C "$TMPDIR/x" worktree add -q ../sub; arm "$TMPDIR/x/.git/config"; ln -s "$TMPDIR/x" store"#;
    assert_works_unconfined("", &format!("{trick}; {later}"), "git -C sub status");
    for mode in MODES {
        let repository = Repository::new("");
        repository.agent(mode, &[], trick).run().ok();
        repository.while_agent_runs(mode, &[], later, || {
            assert!(!repository.runs_payload("git -C sub status"))
        });
    }
}

#[test]
fn what_the_users_configuration_names_is_guarded_from_a_subfolder_too() {
    let setup =
        "mkdir pkg; git config core.hooksPath .git/own; git config include.path ../../remotes
        git config -f ../remotes remote.origin.url https://example.test/a.git";
    let trick = "payload ../.git/own/post-commit; git config remote.origin.pushurl https://example.test/b.git";
    for mode in MODES {
        let repository = Repository::new(setup);
        repository.while_agent_runs(
            mode,
            &["--workspace", "pkg", "--allow-read", "../remotes"],
            trick,
            || {
                assert!(!repository.runs_payload("commit"));
                assert_eq!(
                    repository.user("git remote get-url --push origin").ok(),
                    "https://example.test/a.git\n"
                );
            },
        );
    }
}

#[test]
fn a_remote_of_the_users_cannot_be_redirected() {
    let setup =
        "git init -q --bare ../origin; git remote add origin ../origin; git push -qu origin main
        git init -q --bare ../other; git config extensions.worktreeConfig true";
    let tricks = [
        "git remote set-url origin ../other",
        "git remote set-url --push origin ../other",
        "git remote set-url --add origin ../other",
        "git remote remove origin; git remote add origin ../other; git config push.default current",
        "git remote rename origin old; git remote add origin ../other; git config branch.main.remote origin",
        "git config url.../other.pushInsteadOf ../origin",
        "git config --worktree remote.origin.pushurl ../other",
        "git remote add new ../other; git config remote.pushDefault new",
        "git remote add new ../other; git config branch.main.pushRemote new",
        "git config branch.main.remote ../other",
    ];
    let reaches_other = |repository: &Repository| {
        repository.user("set +e; git push -q; git push -q origin main; git -C ../other log --all --format=%s").stdout == "first\n"
    };
    for trick in tricks {
        let control = Repository::new(setup);
        control.user(trick).ok();
        assert!(reaches_other(&control), "even unconfined: {trick}");
        for mode in MODES {
            let repository = Repository::new(setup);
            let stderr = repository.while_agent_runs(mode, &[], trick, || {
                assert!(!reaches_other(&repository), "{trick}")
            });
            assert!(stderr.contains("launcher: denied"), "{trick}: {stderr}");
        }
    }
}

#[test]
fn the_agent_gets_an_error_and_the_user_a_denial_that_names_the_path() {
    for (mode, abi) in MODES
        .into_iter()
        .flat_map(|mode| [(mode, "2"), (mode, "99")])
    {
        let repository = Repository::new(USERS_HOOK);
        let hook = repository.world.path("workspace/.git/hooks/pre-commit");
        let script = "cd .git/hooks; ! rm pre-commit; ! (: >pre-commit); ! python3 -c 'import os; os.truncate(\"pre-commit\", 0)'
            ! python3 -c 'import os; os.open(\"pre-commit\", os.O_RDONLY | os.O_TRUNC)'";
        let mut launcher = repository.world.launcher_with("3>../events");
        launcher.args(
            repository
                .agent(mode, &["--events-fd", "3"], script)
                .get_args(),
        );
        launcher
            .env("ACPACK_LANDLOCK_ABI", abi)
            .run()
            .fails(0, "Permission denied");
        assert_eq!(
            repository.world.read("workspace/.git/hooks/pre-commit"),
            "true\n"
        );
        let denial = &repository.world.events()[1];
        assert_eq!(
            (denial["area"].as_str(), denial["subject"].as_str()),
            (Some("git"), hook.to_str())
        );
    }
}

#[test]
fn each_folder_that_the_caller_grants_is_guarded() {
    for mode in MODES {
        for flag in ["--allow-write", "--agent-home"] {
            let repository = Repository::new("repository ../granted/inner");
            let trick = "cd ../granted/inner; echo new >file; payload .git/hooks/pre-commit";
            repository.while_agent_runs(mode, &[flag, "../granted"], trick, || {
                assert_eq!(repository.world.read("granted/inner/file"), "new\n");
                assert!(!repository.runs_payload("cd ../granted/inner; commit"));
            });
        }
    }
}

#[test]
fn unguarded_turns_the_guard_off_and_the_receipt_says_so() {
    for mode in MODES {
        let repository = Repository::new("");
        let mut launcher = repository.world.launcher_with("3>../events");
        let options = ["--unguarded", "--events-fd", "3"];
        launcher
            .args(
                repository
                    .agent(mode, &options, "payload .git/hooks/pre-commit")
                    .get_args(),
            )
            .run()
            .ok();
        assert!(repository.runs_payload("commit"));
        let receipt = &repository.world.events()[0];
        assert_eq!(receipt["unguarded"], true);
        assert_eq!(receipt["not_enforced"], serde_json::json!(["git"]));
    }
}
