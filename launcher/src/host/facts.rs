//! Gathering what planning needs to know, with each path followed to where it really leads.

use std::{
    env,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use acpack_format::Locations;
use rustix::process::geteuid;

use super::{
    git_files, instructions,
    os::{
        container,
        system::{DEVICES, SYSTEM_FILES},
    },
    paths::{matching, not_found, resolve, resolve_if_present},
    repository, skills, sockets, tool_settings, toolchains,
};
use crate::{
    git,
    policy::{Access, HostFacts, Origin, Permissions, RequestedGrant, ResolvedPath, TrustedFolder},
    refusal::{Code, OrRefuse, Refusal},
};

pub fn state_folder(locations: &Locations) -> Result<PathBuf, Refusal> {
    locations.state().or_refuse(
        Code::ScratchUnusable,
        "find a state folder (name one with --state)",
    )
}

/// The state folder must exist by now.
pub fn gather(permissions: &Permissions, locations: &Locations) -> Result<HostFacts, Refusal> {
    let access = if permissions.read_only {
        Access::Read
    } else {
        Access::Write
    };
    let workspace = request(&permissions.workspace, access, Origin::Workspace)?;
    let mut facts = gather_for_trial(workspace.resolved.clone(), locations)?;
    facts.requested.push(workspace);

    let options = [
        (
            permissions.agent_home.as_slice(),
            Access::Write,
            Origin::AgentHome,
        ),
        (&permissions.skill, Access::Read, Origin::Skill),
        (&permissions.allow_read, Access::Read, Origin::AllowRead),
        (&permissions.allow_write, Access::Write, Origin::AllowWrite),
    ];
    for (paths, access, origin) in options {
        for path in paths {
            facts.requested.push(request(path, access, origin)?);
        }
    }

    let as_open_as_workspace = facts
        .requested
        .iter()
        .filter(|grant| grant.access >= access);
    let granted: Vec<&Path> = as_open_as_workspace
        .map(|grant| grant.resolved.path.as_path())
        .collect();
    for folder in git::outside_directories(&facts.workspace.path, &granted)? {
        facts
            .requested
            .push(request(&folder, access, Origin::GitDirectory)?);
    }
    if let Some(found) = repository::enclosing(&facts) {
        // Git takes a tracked file that it cannot see for a deleted one, so it must read the whole work tree.
        facts.requested.extend([
            request(&found.work_tree, Access::Read, Origin::WorkTree)?,
            request(&found.git_directory, access, Origin::GitDirectory)?,
        ]);
    }
    let files = facts.writable_paths().filter(|path| !path.is_dir());
    facts.granted_files = files.map(Path::to_owned).collect();
    if !permissions.unguarded {
        git_files::add_to(&mut facts)?;
    }
    facts.git_identity = git::config::identity_variables();
    facts.hidden_from_git = repository::hidden_from_git(&facts);
    sockets::gather(permissions, &mut facts)?;
    facts.skills = facts
        .paths_of(Origin::Skill)
        .flat_map(skills::within)
        .collect();
    if let Some(path) = &permissions.instructions {
        facts.instructions = Some(instructions::read(path)?);
    }
    Ok(facts)
}

/// The facts for a sandbox that gets nothing of the caller's, not even `workspace`.
pub fn gather_for_trial(
    workspace: ResolvedPath,
    locations: &Locations,
) -> Result<HostFacts, Refusal> {
    let user = geteuid();
    let user_home = env::home_dir().unwrap_or_else(|| "/".into());
    let user_home = resolve_if_present(&user_home).path;
    let state = resolve(&state_folder(locations)?)
        .or_refuse(Code::ScratchUnusable, "find the state folder")?;
    let system = system_grants();
    let mut toolchains = toolchains::find(&user_home, &workspace.path, &system);
    let screened = tool_settings::screen(&workspace.path, &toolchains);
    toolchains.push(screened.stock);
    Ok(HostFacts {
        has_closed_maven_settings: screened.has_closed_maven_settings,
        hidden: tool_settings::hidden(&workspace.path, &toolchains),
        workspace_owner: workspace
            .path
            .metadata()
            .map_or(user.as_raw(), |status| status.uid()),
        workspace,
        requested: Vec::new(),
        granted_files: Vec::new(),
        git_files: Vec::new(),
        hidden_from_git: Vec::new(),
        git_remotes: Default::default(),
        git_lfs: false,
        git_identity: Vec::new(),
        system,
        toolchains,
        user_home,
        trusted: trusted_folders(locations, &state),
        state,
        sockets: Vec::new(),
        ssh_agent: None,
        instructions: None,
        skills: Vec::new(),
        is_root: user.is_root(),
        has_own_tmp: container::has_own_tmp(),
    })
}

fn request(path: &Path, access: Access, origin: Origin) -> Result<RequestedGrant, Refusal> {
    let resolved = resolve(path).map_err(|cause| origin.refuse(path, not_found(path, &cause)))?;
    let may_be_a_file = matches!(origin, Origin::AllowRead | Origin::AllowWrite);
    if !may_be_a_file && !resolved.path.is_dir() {
        return Err(origin.refuse(path, "is not a folder"));
    }
    Ok(RequestedGrant {
        resolved,
        access,
        origin,
    })
}

fn system_grants() -> Vec<RequestedGrant> {
    let root = ResolvedPath::direct("/");
    let mut grants = Vec::new();
    for (patterns, access) in [(SYSTEM_FILES, Access::Read), (DEVICES, Access::Device)] {
        for resolved in matching(&root, patterns) {
            grants.push(RequestedGrant {
                resolved,
                access,
                origin: Origin::System,
            });
        }
    }
    grants
}

fn trusted_folders(locations: &Locations, state: &ResolvedPath) -> Vec<TrustedFolder> {
    let folder = |name, path: &Path| TrustedFolder {
        name,
        resolved: resolve_if_present(path),
    };
    let mut trusted = Vec::new();
    if let Ok(store) = locations.store() {
        trusted.push(folder("the store", store.root()));
    }
    if let Some(catalog) = &locations.catalog {
        trusted.push(folder("the catalog", &catalog.join("manifests")));
        trusted.push(folder("the catalog", &catalog.join("closures")));
    }
    trusted.push(TrustedFolder {
        name: "the state folder",
        resolved: state.clone(),
    });
    trusted
}
