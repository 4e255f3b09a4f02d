//! The binaries outside the checkout, with their completions and manual pages.

use std::{fs, path::Path};

use acpack_tests::{
    Run, World,
    binaries::{building, repository},
    world::real_store,
};

use crate::fixtures::{pack, release_archive, target_folder};

/// Checks that the programs in `bin` work with the built-in catalog and no `ACPACK_` variable.
fn works_installed(world: &World, bin: &Path) {
    let installed = |program: &str, arguments: &[&str]| {
        world
            .command(bin.join(program))
            .env_remove("ACPACK_STORE")
            .env_remove("ACPACK_STATE")
            .args(arguments)
            .run()
            .ok()
    };
    assert!(installed("pack", &["build"]).contains("pi"));
    pack(world, &["export", "pi", "-o", "pi.tar.zst"])
        .env("ACPACK_STORE", real_store("pi"))
        .run()
        .ok();
    assert!(installed("pack", &["import", "pi.tar.zst"]).contains("pinned, "));
    assert!(world.path("home/.local/share/acpack/store/v1").is_dir());
    let script = "$ACPACK_ROOT/bin/node -p 6*7";
    let exec = ["exec", "pi", "--offline", "--", "sh", "-c", script];
    assert_eq!(installed("launcher", &exec), "42\n");
}

#[test]
fn bash_completes_both_programs() {
    let world = World::new();
    for (program, typed, previous, completed) in [
        ("pack", "exp", "pack", "export"),
        ("launcher", "--isol", "run", "--isolation"),
    ] {
        let words = if previous == program {
            format!("{program} {typed}")
        } else {
            format!("{program} {previous} {typed}")
        };
        let script = pack(&world, &["completions", "bash", program]).run().ok()
            + &format!("COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n")
            + &format!("_{program} {program} {typed} {previous}; echo \"${{COMPREPLY[@]}}\"");
        assert_eq!(
            world.command("bash").run_with_input(script).ok().trim(),
            completed
        );
    }
}

#[test]
#[ignore = "builds in release mode; run by .ci/run"]
fn the_release_archive_installs_into_a_prefix() {
    let world = World::new();
    let archive = release_archive(&world);
    let bytes = fs::read(&archive).unwrap();
    assert!(
        fs::read(release_archive(&world)).unwrap() == bytes,
        "the same binaries gave another archive"
    );
    let sums = format!("{}.sha256", archive.display());
    world
        .command("sha256sum")
        .args(["-c", &sums])
        .current_dir(world.path("dist"))
        .run()
        .ok();

    let prefix = world.path("prefix");
    fs::create_dir(&prefix).unwrap();
    world
        .command("tar")
        .args(["--strip-components=1", "-xf"])
        .arg(archive)
        .current_dir(&prefix)
        .run()
        .ok();
    works_installed(&world, &prefix.join("bin"));
    for (page, text) in [
        ("pack", "pack-push"),
        ("pack-gc", "--dry-run"),
        ("launcher-run", "--workspace"),
    ] {
        let shown = world
            .command("man")
            .arg("-M")
            .arg(prefix.join("share/man"))
            .arg(page)
            .run()
            .ok();
        assert!(shown.contains(text), "{shown}");
    }
    for file in [
        "bash-completion/completions/launcher",
        "zsh/site-functions/_launcher",
        "fish/vendor_completions.d/launcher.fish",
    ] {
        assert!(
            world
                .read(&format!("prefix/share/{file}"))
                .contains("allow-host"),
            "{file}"
        );
    }
}

#[test]
#[ignore = "builds both programs again; run by .ci/run"]
fn cargo_installs_both_from_a_git_url() {
    // A repository of the files as they are now. Its path is fixed, since cargo keeps a clone for
    // each URL.
    let world = World::new();
    let source = target_folder().join("images/source");
    acpack_format::scratch::remove_tree(&source).unwrap();
    fs::create_dir_all(&source).unwrap();
    let git = |arguments: &[&str]| {
        let mut git = world.command("git");
        git.arg("--git-dir")
            .arg(source.join(".git"))
            .arg("--work-tree")
            .arg(repository())
            .current_dir(repository())
            .args(["-c", "user.name=tests"])
            .args(["-c", "user.email=tests@example.com"])
            .args(arguments)
            .run()
            .ok()
    };
    world.command("git").arg("init").arg(&source).run().ok();
    git(&["add", "--all"]);
    git(&["commit", "--message=All"]);

    let mut cargo = building(env!("CARGO"));
    cargo.args([
        "install",
        "--locked",
        "--debug",
        "--git",
        &format!("file://{}", source.display()),
    ]);
    cargo
        .args(["acpack-packer", "acpack-launcher", "--root"])
        .arg(world.path("prefix"));
    // The dependencies that the tests' own build has compiled serve again.
    cargo.env("CARGO_BUILD_BUILD_DIR", target_folder());
    cargo
        .arg("--target-dir")
        .arg(target_folder().join("images/install"))
        .current_dir(world.root())
        .run()
        .ok();
    fs::remove_dir_all(&source).unwrap();
    works_installed(&world, &world.path("prefix/bin"));
}
