//! Planning, on hosts that exist only as data.

use serde_json::json;

use super::*;
use crate::{
    policy::{HostFacts, Layout, Link, TrustedFolder},
    refusal::Code,
};

const WORKSPACE: &str = "/home/user/project";
const NAMESPACES: Mode = Mode::Namespaces { landlock_abi: 6 };
const LANDLOCK: Mode = Mode::Landlock { landlock_abi: 6 };

#[derive(Default)]
struct Case {
    permissions: Permissions,
    host: HostFacts,
}

impl Case {
    fn in_workspace(workspace: &str) -> Self {
        let mut case = Self::default();
        case.host.user_home = "/home/user".into();
        case.host.state = ResolvedPath::direct("/state");
        case.host.trusted = vec![TrustedFolder {
            name: "the store",
            resolved: by_link("/links/store", "/data/store"),
        }];
        case.host.workspace = ResolvedPath::direct(workspace);
        case.request(Origin::Workspace, ResolvedPath::direct(workspace))
    }

    fn request(mut self, origin: Origin, resolved: ResolvedPath) -> Self {
        let access = match origin {
            Origin::AllowRead | Origin::Skill => Access::Read,
            _ => Access::Write,
        };
        self.host.requested.push(RequestedGrant {
            resolved,
            access,
            origin,
        });
        self
    }

    fn plan(&self, mode: Mode) -> Result<SandboxPolicy, Refusal> {
        let credential = json!({"header": "x-key", "hosts": ["a.test"]});
        let profile = json!({"command": "agent", "env": {"FIXED": "1"}, "credentials": {"KEY": credential}, "macos_preferences": ["com.example.agent"]});
        let profile: Profile = serde_json::from_value(profile).unwrap();
        let inputs = Inputs {
            permissions: &self.permissions,
            host: &self.host,
            profile: &profile,
            agent_files: None,
            layout: &Layout::new("/state/run/launch".into()),
        };
        plan_sandbox(inputs, mode)
    }
}

fn by_link(location: &str, target: &str) -> ResolvedPath {
    ResolvedPath {
        path: target.into(),
        links: vec![Link {
            location: location.into(),
            target: target.into(),
        }],
    }
}

#[test]
fn a_grant_that_exposes_or_widens_is_refused() {
    use Origin::{AllowRead, AllowWrite, GitDirectory};
    let direct = ResolvedPath::direct;
    let table = [
        (GitDirectory, direct("/home"), "holds, your home folder"),
        (
            AllowRead,
            direct("/state/sessions"),
            "exposes the state folder",
        ),
        (AllowRead, direct("/"), "exposes the state folder"),
        (AllowWrite, direct("/data"), "change the store"),
        (AllowWrite, direct("/data/store/v1"), "change the store"),
        (AllowWrite, direct("/links"), "change the store"),
        (AllowWrite, direct("/proc/sys"), "the kernel's settings"),
        (
            AllowRead,
            by_link("/home/user/project/docs", "/home/user/.ssh"),
            "is reached by the link",
        ),
    ];
    for (origin, resolved, expected) in table {
        let refusal = Case::in_workspace(WORKSPACE)
            .request(origin, resolved)
            .plan(LANDLOCK)
            .unwrap_err();
        assert!(refusal.message.contains(expected), "{refusal}");
    }
}

#[test]
fn each_path_gets_the_most_that_is_granted_above_it() {
    let policy = Case::in_workspace(WORKSPACE)
        .request(Origin::AllowRead, ResolvedPath::direct("/data"))
        .request(Origin::AllowWrite, ResolvedPath::direct("/data/out"))
        .request(
            Origin::AllowRead,
            ResolvedPath::direct("/data/out/redundant"),
        )
        .request(
            Origin::AllowRead,
            by_link("/home/user/project/in", "/home/user/project/src"),
        )
        .plan(LANDLOCK)
        .unwrap();
    let table = [
        ("/home/user/project/src/main.rs", Some(Access::Write)),
        ("/home/user/project-two", None),
        ("/home/user", None),
        ("/data/store", Some(Access::Read)),
        ("/data/out/redundant", Some(Access::Write)),
        ("/state/run/launch/pack/agent", Some(Access::Read)),
        ("/state/run/launch/rw/tmp", Some(Access::Write)),
        ("/state/run/launch/lent", None),
    ];
    for (path, expected) in table {
        assert_eq!(policy.access(path.as_ref()), expected, "{path}");
    }
    assert!(
        policy
            .grants
            .iter()
            .all(|grant| !grant.path.ends_with("redundant"))
    );
}

#[test]
fn a_shared_folder_is_replaced_only_with_namespaces_and_where_it_is_not_granted() {
    let table: [(Mode, &str, &[&str]); 3] = [
        (
            NAMESPACES,
            "/tmp/project",
            &["/tmp", "/var/tmp", "/dev/shm"],
        ),
        (NAMESPACES, "/tmp", &["/var/tmp", "/dev/shm"]),
        (LANDLOCK, WORKSPACE, &[]),
    ];
    for (mode, workspace, expected) in table {
        let policy = Case::in_workspace(workspace).plan(mode).unwrap();
        let mounts: Vec<_> = policy
            .private_mounts
            .iter()
            .map(|mount| mount.to_str().unwrap())
            .collect();
        assert_eq!(mounts, expected, "{mode} in {workspace}");
    }
}

#[test]
fn an_unguarded_workspace_needs_no_guard_on_the_private_mount_above_it() {
    let mut case = Case::in_workspace("/tmp/work/project");
    case.permissions.unguarded = true;
    assert!(case.plan(NAMESPACES).unwrap().guarded.is_empty());
    let case = case.request(Origin::AllowRead, ResolvedPath::direct("/tmp/data"));
    assert_eq!(case.plan(NAMESPACES).unwrap().guarded, [Path::new("/tmp")]);
}

#[test]
fn a_private_mount_gives_nothing_on_the_grants_beneath_it() {
    let policy = Case::in_workspace("/tmp/work/project")
        .request(Origin::AllowRead, ResolvedPath::direct("/tmp/data"))
        .plan(NAMESPACES)
        .unwrap();
    assert!(policy.guarded.contains(&"/tmp".into()));
    assert!(!policy.guarded.contains(&"/var/tmp".into()));
    let table = [
        ("/tmp/new", Some(Access::Write)),
        ("/tmp/data/file", Some(Access::Read)),
        ("/tmp/work", None),
        ("/tmp/work/beside", None),
        ("/tmp/work/project/file", Some(Access::Write)),
    ];
    for (path, expected) in table {
        assert_eq!(policy.access(path.as_ref()), expected, "{path}");
    }
}

#[test]
fn a_hint_names_an_option_only_if_that_option_is_accepted() {
    let policy = Case::in_workspace(WORKSPACE).plan(LANDLOCK).unwrap();
    let paths = [
        "/",
        "/home",
        "/state/run",
        "/data",
        "/data/store/v1",
        "/links",
        "/proc/sys",
        "/opt",
    ];
    let options = [
        (Origin::AllowRead, Access::Read),
        (Origin::AllowWrite, Access::Write),
    ];
    for path in paths {
        for (origin, access) in options {
            let hint = crate::policy::file_hint(&policy, path.as_ref(), access);
            let followed =
                Case::in_workspace(WORKSPACE).request(origin, ResolvedPath::direct(path));
            let is_accepted = followed.plan(LANDLOCK).is_ok();
            assert_eq!(hint.contains("--allow"), is_accepted, "{path}: {hint}");
        }
    }
}

#[test]
fn a_toolchain_that_would_be_refused_is_left_out() {
    let table = [
        (ResolvedPath::direct("/opt/node/bin"), true),
        (ResolvedPath::direct("/home/user"), false),
        (ResolvedPath::direct("/etc"), false),
        (ResolvedPath::direct("/state/sessions"), false),
    ];
    for (folder, is_granted) in table {
        let mut case = Case::in_workspace(WORKSPACE);
        case.host.toolchains = vec![Toolchain {
            needs: vec![folder.clone()],
            ..Toolchain::default()
        }];
        let access = case.plan(LANDLOCK).unwrap().access(&folder.path);
        assert_eq!(access.is_some(), is_granted, "{folder:?}");
    }
}

#[test]
fn a_variable_is_set_or_refused() {
    let table = [
        ("LANG=de_DE.UTF-8", None),
        ("NO_EQUALS_SIGN", Some("takes NAME=VALUE")),
        ("KEY=value", Some("this is a credential")),
        ("LD_PRELOAD=a.so", None),
        ("A=ghp_0123456789abcdefghijklmnop", Some("--credential")),
        ("CI_TOKEN=0123456789abcdefghijklmnop", Some("--credential")),
        ("CI_TOKEN=test", None),
        ("COMMIT=0123456789abcdef0123456789abcdef", None),
        ("FIXED=2", Some("the pack's profile sets it")),
        ("HOME=/home/user", Some("the launcher sets it")),
        ("Https_Proxy=http://a.test", Some("the launcher sets it")),
    ];
    for (assignment, problem) in table {
        let mut case = Case::in_workspace(WORKSPACE);
        case.permissions.env = vec![assignment.into()];
        let planned = case.plan(LANDLOCK);
        if let Some(problem) = problem {
            let refusal = planned.unwrap_err();
            assert_eq!(refusal.code, Code::EnvRefused);
            assert!(refusal.message.contains(problem), "{refusal}");
        } else {
            let (name, value) = assignment.split_once('=').unwrap();
            assert_eq!(planned.unwrap().environment[name], value);
        }
    }
}

#[test]
fn only_seatbelt_gets_the_profiles_preferences_and_a_cache_for_xcrun() {
    let case = Case::in_workspace(WORKSPACE);
    let seatbelt = case.plan(Mode::Seatbelt).unwrap();
    assert!(
        seatbelt
            .services
            .to_string()
            .contains("macOS preferences com.example.agent")
    );
    assert!(seatbelt.can_change(seatbelt.environment["xcrun_db"].as_ref()));
    let landlock = case.plan(LANDLOCK).unwrap();
    assert!(landlock.services.is_empty());
    assert!(!landlock.environment.contains_key("xcrun_db"));
}

#[test]
fn seatbelt_grants_a_port_and_a_socket_that_the_agent_cannot_replace() {
    let mut case = Case::in_workspace(WORKSPACE);
    case.permissions.allow_host = vec!["127.0.0.1:5432".parse().unwrap()];
    case.host.sockets = vec![ResolvedPath::direct("/run/service")];
    let services = case.plan(Mode::Seatbelt).unwrap().services;
    assert!(services.ports.contains(&"127.0.0.1:5432".parse().unwrap()));
    assert!(services.sockets.contains(Path::new("/run/service")));

    case.host.sockets = vec![ResolvedPath::direct(format!("{WORKSPACE}/service"))];
    assert!(case.plan(LANDLOCK).is_ok());
    let refusal = case.plan(Mode::Seatbelt).unwrap_err();
    assert!(
        refusal
            .message
            .contains("a folder that the agent can write")
    );
}
