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
        needed: "lib/node_modules/x",
        credential: "bin/.env",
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
        world.write("opt/node/lib/node_modules/npm/x", "");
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

/// What `script` prints in each mode, with these folders of the world on `PATH`. Both modes must agree.
fn output_with_path(world: &World, folders: &[&str], script: &str) -> String {
    let folders: Vec<_> = folders.iter().map(|folder| world.path(folder)).collect();
    let folders: Vec<&Path> = folders.iter().map(AsRef::as_ref).collect();
    let [first, second] = MODES.map(|mode| {
        let mut launcher = world.shell(&world.install_tiny(), mode, &[], script);
        launcher.env("PATH", path_with(&folders));
        launcher.env("ACPACK_LANDLOCK_ABI", "2").run().stdout
    });
    assert_eq!(first, second);
    first
}

fn link(world: &World, location: &str, target: &str) {
    let location = world.path(location);
    fs::create_dir_all(location.parent().unwrap()).unwrap();
    symlink(world.path(target), location).unwrap();
}

#[test]
fn of_a_plain_folder_only_the_programs_are_readable() {
    let world = World::new();
    world.write("home/bin/tool", "#!/bin/sh\necho ran\n");
    symlink("tool", world.path("home/bin/alias")).unwrap();
    world.write("home/bin/.env", "#!secret\n");
    world.write("home/bin/notes", "secret\n");
    world.write("home/bin/old/tool", "#!secret\n");
    let script = "tool; alias=$(which alias); $alias; cd ../home/bin; cat .env notes old/tool";
    assert_eq!(
        output_with_path(&world, &["home/bin"], script),
        "ran\nran\n"
    );
}

#[test]
fn what_was_planted_in_an_earlier_workspace_opens_nothing() {
    let world = World::new();
    world.write("home/private/bin/deploy", "#!secret\n");
    world.write("home/.local/bin/deploy", "#!secret\n");
    world.write("home/.local/lib/python3.13/x", "");
    world.write("home/.rustup/settings.toml", "secret\n");
    link(&world, "one/.venv/bin", "home/private/bin");
    link(&world, "two/.venv/bin", "home/.local/bin");
    world.write("three/.venv/bin/rustup", "#!/bin/sh\n");
    link(&world, "three/.venv/bin/python3", "home/private/bin/deploy");
    link(
        &world,
        "workspace/.venv/bin/python",
        "home/private/bin/deploy",
    );
    world.write(
        "workspace/.venv/pyvenv.cfg",
        "home = ../../home/private/bin",
    );
    let folders = ["one/.venv/bin", "two/.venv/bin", "three/.venv/bin"];
    let script = "
        cat ../home/private/bin/deploy ../home/.local/bin/deploy ../home/.rustup/settings.toml
        echo done
    ";
    assert_eq!(output_with_path(&world, &folders, script), "done\n");
}

#[test]
fn a_planted_link_opens_no_other_projects_packages() {
    let world = World::new();
    world.write("other/node_modules/.bin/tool", "#!/bin/sh\n");
    world.write("other/node_modules/private/index.js", "secret\n");
    world.write("other/.venv/pyvenv.cfg", "");
    world.write("other/.venv/bin/python", "#!/bin/sh\n");
    world.write("other/.venv/lib/python3.13/private.py", "secret\n");
    world.write("node/bin/node", "#!/bin/sh\n");
    world.write("node/lib/node_modules/x", "secret\n");
    let targets = [
        "other/node_modules/private/index.js",
        "other/.venv/bin/python",
        "node/bin/node",
    ];
    for (index, target) in targets.into_iter().enumerate() {
        world.write(&format!("workspace/{index}/pyvenv.cfg"), "");
        link(&world, &format!("workspace/{index}/bin/python"), target);
    }
    link(&world, "one/bin", "other/node_modules/.bin");
    link(&world, "two/bin", "other/.venv/bin");
    link(&world, "three/bin/a", targets[0]);
    link(&world, "three/bin/b", targets[1]);
    let script = "
        cat ../other/node_modules/private/index.js ../other/.venv/lib/python3.13/private.py
        cat ../node/lib/node_modules/x
        echo done
    ";
    let planted = ["one/bin", "two/bin", "three/bin"];
    assert_eq!(output_with_path(&world, &planted, script), "done\n");
    let named = ["other/node_modules/.bin", "other/.venv/bin"];
    assert_eq!(
        output_with_path(&world, &named, script),
        "secret\nsecret\ndone\n"
    );
}

#[test]
fn of_the_home_and_its_local_folder_only_libraries_belong_to_an_installation() {
    let world = World::new();
    world.write("home/.local/bin/gcc", "#!/bin/sh\n");
    world.write("home/.local/libexec/gcc/part", "needed\n");
    world.write("home/.local/share/keyrings/login", "secret\n");
    // An agent that had `~/src` for its workspace has made the home look like Go.
    world.write("home/src/runtime/proc.go", "");
    world.write("home/bin/.env", "secret\n");
    world.write("home/lib/notes", "secret\n");
    let script = "cat ../home/.local/libexec/gcc/part ../home/.local/share/keyrings/login ../home/bin/.env ../home/lib/notes";
    let output = output_with_path(&world, &["home/.local/bin", "home/bin"], script);
    assert_eq!(output, "needed\n");
}

#[test]
fn settings_above_the_workspace_are_granted_if_harmless_and_never_by_a_link() {
    let world = World::new();
    world.write(".cargo/config.toml", "build.jobs = 2\n");
    world.write(".cargo/config", "registry.token = 'secret'\n");
    world.write(".yarnrc.yml", "enableTelemetry: false\n");
    world.write("home/log", "");
    link(&world, ".yarnrc", "home/log");
    let script =
        "cat ../.cargo/config.toml ../.cargo/config ../.yarnrc.yml; cat ../home/log || echo closed";
    let output = output_with_path(&world, &[], script);
    assert_eq!(output, "build.jobs = 2\nenableTelemetry: false\nclosed\n");
}

/// Writes a Python in the home that prints its version, which it reads from its library.
fn install_python(world: &World, version: &str) {
    let library = world.write(
        &format!("home/{version}/lib/python{version}/os.py"),
        version,
    );
    let python = format!("#!/bin/sh\ncat {}; echo\n", library.display());
    world.write(&format!("home/{version}/bin/python3"), python);
}

#[test]
fn links_lead_through_virtual_environments_to_their_interpreters() {
    let world = World::new();
    install_python(&world, "3.12");
    install_python(&world, "3.13");
    world.write("workspace/api/.venv/pyvenv.cfg", "");
    link(
        &world,
        "workspace/api/.venv/bin/python",
        "home/3.12/bin/python3",
    );

    world.write("home/pipx/tool/pyvenv.cfg", "");
    world.write("home/pipx/tool/pipx_metadata.json", "{}");
    world.write("home/pipx/tool/pip.conf", "secret\n");
    link(&world, "home/pipx/tool/bin/python", "home/3.13/bin/python3");
    let python = world.path("home/pipx/tool/bin/python");
    let tool = format!("#!/bin/sh\n{}\n", python.display());
    world.write("home/pipx/tool/bin/tool", tool);
    link(&world, "home/.local/bin/tool", "home/pipx/tool/bin/tool");

    let script = "api/.venv/bin/python; tool; cat ../home/pipx/tool/pip.conf";
    let output = output_with_path(&world, &["home/.local/bin"], script);
    assert_eq!(output, "3.12\n3.13\n");
}

#[test]
fn the_workspaces_own_environment_is_found_among_more_folders_than_are_searched() {
    let world = World::new();
    install_python(&world, "3.13");
    world.write("workspace/.venv/pyvenv.cfg", "");
    link(
        &world,
        "workspace/.venv/bin/python",
        "home/3.13/bin/python3",
    );
    for index in 0..5_000 {
        fs::create_dir(world.path(&format!("workspace/{index}"))).unwrap();
    }
    assert_eq!(output_with_path(&world, &[], ".venv/bin/python"), "3.13\n");
}

#[test]
fn settings_that_can_hold_tokens_seem_not_to_exist() {
    let world = World::new();
    world.write(".npmrc", "secret\n");
    world.write(".yarnrc", "lastUpdateCheck 1\n");
    let script = r#"
        above=$(dirname "$PWD")
        python3 -c 'import os, sys; print(os.access(sys.argv[1], os.F_OK))' "$above/.npmrc"
        cat ../.npmrc ../.yarnrc
    "#;
    let output = output_with_path(&world, &[], script);
    assert_eq!(output, "False\nlastUpdateCheck 1\n");
}

#[test]
#[ignore = "needs Debian's maven; run by .ci/run"]
fn maven_runs_without_global_settings_that_hold_a_password() {
    let world = World::new();
    let mut copy = world.command("cp");
    copy.args(["-rL", "/usr/share/maven", "../maven"])
        .run()
        .ok();
    let server = "<server><id>a</id><password>secret</password></server>";
    let settings = format!("<settings><servers>{server}</servers></settings>");
    world.write("maven/conf/settings.xml", settings);
    let project = "<groupId>a</groupId><artifactId>b</artifactId><version>1</version>";
    let pom = format!("<project><modelVersion>4.0.0</modelVersion>{project}</project>");
    world.write("workspace/pom.xml", pom);
    let script = "mvn --batch-mode --offline validate | grep BUILD; cat ../maven/conf/settings.xml";
    let output = output_with_path(&world, &["maven/bin"], script);
    assert_eq!(output, "[INFO] BUILD SUCCESS\n");
}
