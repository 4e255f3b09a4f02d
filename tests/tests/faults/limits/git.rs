use acpack_tests::{Outcome, Run, World};

use crate::fixtures::capped;

/// The user's shell runs `setup` in a new repository, and then the agent's runs `script`.
fn audited(setup: &str, script: &str) -> Outcome {
    let world = World::new();
    world
        .command("sh")
        .args(["-ec", &format!("git init -q; {setup}")])
        .run()
        .ok();
    capped(
        &world,
        &world.shell(&world.install_tiny(), "auto", &[], script),
    )
    .run()
}

#[test]
fn of_files_and_configuration() {
    for script in [
        "truncate -s 40G .git/config",
        "{ echo '[core]'; yes bare | head -n 100001; } >.git/config",
        r#"printf '[branch "%01100d"]\nrebase\n' 0 >>.git/config"#,
    ] {
        audited("", script).fails(0, "configuration that cannot be read was changed");
    }
    audited(
        "truncate -s 40G .git/hooks/pre-commit",
        "echo >.git/hooks/pre-commit",
    )
    .fails(0, "no copy of it was kept");
    assert_eq!(
        audited(
            "",
            "{ echo '[core]'; yes bare | head -n 100000; } >.git/config"
        )
        .fails(0, "")
        .stderr,
        ""
    );
}

/// A clone can bring a folder shaped like a bare repository, so what the survey meets may be anyone's work.
#[test]
fn of_includes_that_each_multiply_the_way() {
    let setup = "cd .git; for n in 0 1 2 3 4 5 6 7 8 9; do
            { echo '[include]'; yes path = $((n + 1)) | head -n 30; echo path = config; } >$n
        done; cat 0 >>config";
    audited(setup, "echo '[alias] a = b' >.git/10").fails(0, "alias.a");
    assert_eq!(
        audited(setup, "echo '[alias] a = b' >.git/11")
            .fails(0, "")
            .stderr,
        ""
    );
}

#[test]
fn of_links() {
    let chain =
        "for n in $(seq 39); do ln -s $((n + 1)) $n; done; ln -s ../../1 .git/hooks/pre-commit";
    audited(
        &format!("{chain}; ln -s pre-push .git/hooks/pre-push"),
        "echo true >40",
    )
    .fails(0, "40: a hook was added");
}

#[test]
fn of_many_ways_to_one_large_file() {
    let setup = "truncate -s 8M large; python3 -c 'import os\nfor n in range(3000): os.symlink(\"../../large\", f\".git/hooks/{n}\")'";
    audited(setup, "echo true >large").fails(0, "large: a hook was changed");
}

#[test]
fn of_repositories_that_share_their_settings() {
    let setup = |settings: &str| {
        format!(
            "{{ echo '[core]'; {settings} | head -n 20000; }} >shared
             for n in $(seq 40); do mkdir -p $n/objects $n/refs; : >$n/HEAD; echo '[include] path = ../shared' >$n/config; done"
        )
    };
    audited(&setup("seq -f 'hooksPath = h%g' 20000"), "true").refused("too many files to audit");
    audited(
        &setup("yes hooksPath = h"),
        "echo true >h; mkdir 7/h; echo true >7/h/update",
    )
    .fails(0, "a hook was added");
}

#[test]
fn of_a_chain_of_common_directories() {
    let chain = "import os
for n in range(9000): os.mkdir(str(n)); open(f\"{n}/commondir\", \"w\").write(f\"../{n + 1}\")";
    let setup = format!("python3 -c '{chain}'; touch 0/HEAD");
    audited(&setup, "echo true >.git/hooks/pre-commit").fails(0, "a hook was added");
}

#[test]
fn of_large_harmless_settings_that_the_agent_links_into_many_repositories() {
    let script = "printf '#%04000000d\\n' 0 >large; python3 -c 'import os
for n in range(1000):
    os.makedirs(f\"{n}/objects\"); os.mkdir(f\"{n}/refs\"); open(f\"{n}/HEAD\", \"w\"); os.link(\"large\", f\"{n}/config\")'";
    let outcome = audited("", script).fails(0, "");
    assert_eq!(
        outcome
            .stderr
            .matches("configuration that cannot be read was added")
            .count(),
        996
    );
}

#[test]
fn of_a_work_tree_that_is_named_over_and_over() {
    let script = "mkdir x; truncate -s 8M x/.git; { echo '[core]'; yes worktree=../x | head -n 90000; } >>.git/config";
    audited("", script).fails(0, "core.worktree");
}

#[test]
fn large_hooks_cost_harmless_settings_nothing() {
    let script =
        "cd .git; for n in 1 2 3; do truncate -s 7M hooks/$n; truncate -s 20M hooks/1$n; done
                  cd ..; git init -q new; printf '#%05000d\\n' 0 >>new/.git/config";
    assert!(
        !audited("", script)
            .fails(0, "a hook was added")
            .stderr
            .contains("configuration")
    );
}

#[test]
fn a_refusal_names_the_repository_above_the_workspace_if_that_is_the_cause() {
    let setup =
        "git init -q ..; { echo '[core]'; seq -f 'hooksPath = h%g' 20000; } >>../.git/config";
    let refusal = audited(setup, "true").refused("/.git; trim the settings");
    assert!(!refusal.stderr.contains("workspace/.git"), "{refusal:?}");
}
