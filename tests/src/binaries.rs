//! The binaries under test.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

const BIN_DIR: &str = "ACPACK_TEST_BIN_DIR";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folder that holds `pack` and `launcher`.
///
/// It is `ACPACK_TEST_BIN_DIR` if that is set. Otherwise the first call builds both, with the same
/// profile as this test.
pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os(BIN_DIR).map_or_else(build, PathBuf::from));
    &FOLDER
}

fn build() -> PathBuf {
    let mut cargo = building(env!("CARGO"));
    cargo
        .args(["build", "--quiet", "--workspace", "--bins"])
        .current_dir(repository());
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    assert!(
        cargo.status().unwrap().success(),
        "the binaries do not build"
    );
    // Cargo puts tests in `deps`, beneath the folder of the binaries.
    let this_test = env::current_exe().unwrap();
    this_test
        .ancestors()
        .skip(1)
        .find(|folder| !folder.ends_with("deps"))
        .unwrap()
        .to_owned()
}

/// A program that calls cargo, without the variables of the cargo that runs this test.
pub fn building(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    // A build script that watches these variables would otherwise run again, since they differ
    // between the outer cargo and this one.
    for (name, _) in env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// Makes `command`, which runs this test again, use the same binaries.
pub fn pass_on(command: &mut Command) -> &mut Command {
    command.env(BIN_DIR, folder())
}
