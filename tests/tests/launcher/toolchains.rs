//! The caller's toolchains work from a private home, without the credentials that live beside them.

use std::os::unix::fs::symlink;

use acpack_tests::{MODES, Run, World};

/// The folder on `PATH`, the file that its program reads, and a credential beside them. All are in the home.
const LAYOUTS: &[(&str, &str, &str)] = &[
    (
        ".cargo/bin",
        ".rustup/toolchains/stable/lib/x",
        ".cargo/credentials.toml",
    ),
    (
        ".nvm/versions/node/v22/bin",
        ".nvm/versions/node/v22/lib/node_modules/npm/x",
        ".nvm/versions/node/v22/etc/npmrc",
    ),
    (".pyenv/shims", ".pyenv/versions/3.13/lib/x", ".pyenv/token"),
    (
        ".local/share/mise/shims",
        ".local/share/mise/installs/go/1/x",
        ".local/share/keyrings/login",
    ),
    (
        ".local/bin",
        ".local/lib/python3.13/site-packages/x",
        ".local/share/app/token",
    ),
    ("conda/bin", "conda/conda-meta/../lib/x", "conda/.condarc"),
    ("bin", "bin/data", ".netrc"),
];

#[test]
fn known_layouts_are_readable_and_their_credentials_are_not() {
    for (mode, (folder, needed, credential)) in MODES
        .into_iter()
        .flat_map(|mode| LAYOUTS.iter().map(move |it| (mode, it)))
    {
        let world = World::new();
        let home = |path: &str| format!("home/{path}");
        let (needed, credential) = (
            world.write(&home(needed), "needed\n"),
            world.write(&home(credential), "secret\n"),
        );
        let program = format!(
            "#!/bin/sh\ncat {} {}\n",
            needed.display(),
            credential.display()
        )
        .replace("conda-meta/../", "");
        let tool = world.write(&home(&format!("{folder}/tool")), program);
        world.write("home/.cargo/bin/rustup", "");
        let path = format!("{}:/usr/bin:/bin", tool.parent().unwrap().display());
        assert_eq!(world.command(&tool).run().ok(), "needed\nsecret\n");
        let script = "tool; echo changed > $(command -v tool) && echo wrote";
        assert_eq!(
            world
                .shell(&world.install_tiny(), mode, &[], script)
                .env("PATH", path)
                .run()
                .stdout,
            "needed\n",
            "{folder}"
        );
    }
}

#[test]
fn a_profile_that_is_a_chain_of_links_works_as_on_nixos() {
    for mode in MODES {
        let world = World::new();
        world.write("profiles/7/bin/tool", "#!/bin/sh\necho ran\n");
        symlink("7", world.path("profiles/current")).unwrap();
        symlink(
            world.path("profiles/current"),
            world.path("home/.nix-profile"),
        )
        .unwrap();
        let path = format!(
            "{}:/usr/bin:/bin",
            world.path("home/.nix-profile/bin").display()
        );
        assert_eq!(
            world
                .shell(&world.install_tiny(), mode, &[], "tool")
                .env("PATH", path)
                .run()
                .ok(),
            "ran\n"
        );
    }
}

#[test]
fn a_linked_program_is_granted_but_not_what_else_a_link_in_a_toolchain_leads_to() {
    for mode in MODES {
        let world = World::new();
        let secret = world.write("home/.ssh/key", "secret");
        world.write("venv/pyvenv.cfg", "");
        let bin = world.write("venv/bin/activate", "").with_file_name("");
        symlink(
            world.write("opt/node/bin/node", "#!/bin/sh\necho ran\n"),
            bin.join("node"),
        )
        .unwrap();
        symlink(&secret, bin.join("python3")).unwrap();
        symlink(world.path("home/.ssh"), world.path("venv/lib64")).unwrap();
        symlink(world.path("home/.ssh"), world.path("venv/scripts")).unwrap();
        let path = format!(
            "{}:{}:/usr/bin:/bin",
            bin.display(),
            world.path("venv/scripts").display()
        );
        let mut launcher = world.shell(
            &world.install_tiny(),
            mode,
            &[],
            &format!("node; cat {}", secret.display()),
        );
        assert_eq!(launcher.env("PATH", path).run().stdout, "ran\n");
    }
}

#[test]
fn path_cannot_open_the_home_or_what_a_planted_link_leads_to() {
    for mode in MODES {
        let world = World::new();
        let secret = world.write("home/.ssh/key", "secret");
        symlink(world.path("home/.ssh"), world.path("workspace/bin")).unwrap();
        let entries =
            ["home", "workspace/bin", ""].map(|entry| world.path(entry).display().to_string());
        let mut launcher = world.shell(
            &world.install_tiny(),
            mode,
            &[],
            &format!("cat {}", secret.display()),
        );
        let outcome = launcher
            .env("PATH", entries.join(":") + ":/:.:/usr/bin:/bin")
            .run();
        assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(1), ""));
    }
}
