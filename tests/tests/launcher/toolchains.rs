//! The caller's toolchains work from a private home, without the credentials stored beside them.

use std::{fs, os::unix::fs::symlink, path::Path};

use acpack_tests::{MODES, Run, World};

/// How a toolchain is installed. All paths start at the user's home.
struct Layout {
    /// The folder on `PATH`.
    on_path: &'static str,
    /// A file that the toolchain's program reads.
    needed: &'static str,
    /// A credential that is stored beside the toolchain.
    credential: &'static str,
    /// An empty folder by which the launcher recognises the toolchain.
    marker_folder: Option<&'static str>,
}

const LAYOUTS: &[Layout] = &[
    Layout {
        on_path: ".cargo/bin",
        needed: ".rustup/toolchains/stable/lib/x",
        credential: ".cargo/credentials.toml",
        marker_folder: None,
    },
    Layout {
        on_path: ".nvm/versions/node/v22/bin",
        needed: ".nvm/versions/node/v22/lib/node_modules/npm/x",
        credential: ".nvm/versions/node/v22/etc/npmrc",
        marker_folder: None,
    },
    Layout {
        on_path: ".pyenv/shims",
        needed: ".pyenv/versions/3.13/lib/x",
        credential: ".pyenv/token",
        marker_folder: None,
    },
    Layout {
        on_path: ".local/share/mise/shims",
        needed: ".local/share/mise/installs/go/1/x",
        credential: ".local/share/keyrings/login",
        marker_folder: None,
    },
    Layout {
        on_path: ".local/bin",
        needed: ".local/lib/python3.13/site-packages/x",
        credential: ".local/share/app/token",
        marker_folder: None,
    },
    Layout {
        on_path: "conda/bin",
        needed: "conda/lib/x",
        credential: "conda/.condarc",
        marker_folder: Some("conda/conda-meta"),
    },
    Layout {
        on_path: "bin",
        needed: "bin/data",
        credential: ".netrc",
        marker_folder: None,
    },
];

/// A value for `PATH`: these folders, and then the system's.
fn path_with(folders: &[&Path]) -> String {
    let mut path = String::new();
    for folder in folders {
        path += &format!("{}:", folder.display());
    }
    path + "/usr/bin:/bin"
}

#[test]
fn known_layouts_are_readable_and_their_credentials_are_not() {
    let script = "
        tool
        echo changed > $(command -v tool) && echo wrote
    ";
    for mode in MODES {
        for layout in LAYOUTS {
            let world = World::new();
            let write_in_home =
                |path: &str, content: &str| world.write(&format!("home/{path}"), content);
            let needed = write_in_home(layout.needed, "needed\n");
            let credential = write_in_home(layout.credential, "secret\n");
            let program = format!(
                "#!/bin/sh\ncat {} {}\n",
                needed.display(),
                credential.display()
            );
            let tool = write_in_home(&format!("{}/tool", layout.on_path), &program);
            write_in_home(".cargo/bin/rustup", "");
            if let Some(marker) = layout.marker_folder {
                fs::create_dir(world.path("home").join(marker)).unwrap();
            }
            assert_eq!(world.command(&tool).run().ok(), "needed\nsecret\n");

            let mut launcher = world.shell(&world.install_tiny(), mode, &[], script);
            launcher.env("PATH", path_with(&[tool.parent().unwrap()]));
            assert_eq!(launcher.run().stdout, "needed\n", "{}", layout.on_path);
        }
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
        let mut launcher = world.shell(&world.install_tiny(), mode, &[], "tool");
        launcher.env("PATH", path_with(&[&world.path("home/.nix-profile/bin")]));
        assert_eq!(launcher.run().ok(), "ran\n");
    }
}

#[test]
fn a_linked_program_is_granted_but_not_what_else_a_link_in_a_toolchain_leads_to() {
    for mode in MODES {
        let world = World::new();
        let secret = world.write("home/.ssh/key", "secret");
        world.write("venv/pyvenv.cfg", "");
        let bin = world.write("venv/bin/activate", "").with_file_name("");
        let node = world.write("opt/node/bin/node", "#!/bin/sh\necho ran\n");
        symlink(node, bin.join("node")).unwrap();
        symlink(&secret, bin.join("python3")).unwrap();
        symlink(world.path("home/.ssh"), world.path("venv/lib64")).unwrap();
        symlink(world.path("home/.ssh"), world.path("venv/scripts")).unwrap();
        let script = format!("node; cat {}", secret.display());
        let mut launcher = world.shell(&world.install_tiny(), mode, &[], &script);
        launcher.env("PATH", path_with(&[&bin, &world.path("venv/scripts")]));
        assert_eq!(launcher.run().stdout, "ran\n");
    }
}

#[test]
fn path_cannot_open_the_home_or_what_a_planted_link_leads_to() {
    for mode in MODES {
        let world = World::new();
        let secret = world.write("home/.ssh/key", "secret");
        symlink(world.path("home/.ssh"), world.path("workspace/bin")).unwrap();
        let path = path_with(&[
            &world.path("home"),
            &world.path("workspace/bin"),
            &world.path(""),
            Path::new("/"),
            Path::new("."),
        ]);
        let script = format!("cat {}", secret.display());
        let mut launcher = world.shell(&world.install_tiny(), mode, &[], &script);
        let outcome = launcher.env("PATH", path).run();
        assert_eq!(outcome.code, Some(1));
        assert_eq!(outcome.stdout, "");
    }
}
