//! The pure functions from the inputs to the parts of a policy.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use acpack_format::{Profile, profile::Variable};

use super::{
    environment,
    facts::{RequestedGrant, ResolvedPath, Toolchain},
    grant::{Access, Grant, Origin},
    grant_checks::{check, usable_toolchains},
    guard::{guarded_folders, plan_protection},
    host_services::HostServices,
    inputs::Inputs,
    mode::Mode,
    network::{CredentialRules, Rules},
    sandbox::SandboxPolicy,
    shared_folders::{needs_guard, private_mounts},
    spec::Permissions,
    standing::{plan_instructions, plan_skill_links},
    subdomains::with_own_subdomains,
};
use crate::refusal::Refusal;

/// The network's rules are the same in every mode.
pub fn plan_network(
    permissions: &Permissions,
    profile: &Profile,
    credentials: &[Variable],
) -> Result<Rules, Refusal> {
    if permissions.offline {
        return Ok(Rules::offline());
    }
    let profile = with_own_subdomains(profile, credentials, &permissions.env)?;
    let mut rules = Rules::plan(
        &profile,
        CredentialRules::plan(&profile, &permissions.credential, credentials)?,
        &permissions.allow_host,
        &permissions.endpoint,
    )?;
    rules.ask = permissions.ask;
    Ok(rules)
}

pub fn plan_sandbox(inputs: Inputs, mode: Mode) -> Result<SandboxPolicy, Refusal> {
    let host = inputs.host;
    let mut requested = own_grants(inputs, mode);
    for grant in host.requested.iter().chain(&host.system) {
        check(inputs, grant)
            .map_err(|problem| grant.origin.refuse(&grant.resolved.path, problem))?;
        requested.push(grant.clone());
    }
    let toolchains = usable_toolchains(inputs);
    requested.extend(toolchains.iter().flat_map(toolchain_grants));

    let grants = least_grants(&requested);
    let private_mounts = private_mounts(mode, &grants);
    let mut guarded = guarded_folders(inputs, mode, &grants);
    for mount in &private_mounts {
        if needs_guard(mount, &grants, &guarded) {
            guarded.push(mount.clone());
        }
    }
    Ok(SandboxPolicy {
        mode,
        workspace: host.workspace.path.clone(),
        workspace_owner: host.workspace_owner,
        read_only: inputs.permissions.read_only,
        links: links(&requested, &toolchains, &host.sockets),
        hidden: hidden(&host.hidden, mode, &grants),
        hidden_from_git: hidden(&host.hidden_from_git, mode, &grants),
        private_mounts,
        trusted: trusted_paths(inputs),
        grants,
        protection: plan_protection(inputs, mode, &guarded)?,
        guarded,
        environment: environment::plan(inputs, mode, &toolchains)?,
        instructions: plan_instructions(inputs)?,
        skill_links: plan_skill_links(inputs)?,
        services: HostServices::plan(inputs, mode)?,
        limits: inputs.permissions.limits.plan(mode)?,
        layout: inputs.layout.clone(),
    })
}

/// What every agent gets of its launch's own folders.
fn own_grants(inputs: Inputs, mode: Mode) -> Vec<RequestedGrant> {
    let layout = inputs.layout;
    let grant = |path: &Path, access, origin| RequestedGrant {
        resolved: ResolvedPath::direct(path),
        access,
        origin,
    };
    let mut grants = vec![
        grant(layout.snapshot_grant(), Access::Read, Origin::Snapshot),
        grant(&layout.trust, Access::Read, Origin::Private),
        grant(&layout.private, Access::Write, Origin::Private),
        grant(&layout.home, Access::Write, Origin::Private),
        grant(&layout.tmp, Access::Write, Origin::Private),
        grant(&layout.runtime, Access::Write, Origin::Private),
    ];
    if let Some(cache) = &layout.cache {
        grants.push(grant(cache, Access::Write, Origin::Cache));
    }
    if let Mode::Landlock { .. } = mode {
        grants.push(grant(&layout.shared_memory, Access::Read, Origin::Private));
    }
    let tmp = Path::new("/tmp");
    let mut requested = inputs.host.requested.iter();
    let is_callers = requested.any(|grant| grant.resolved.path.starts_with(tmp));
    if inputs.host.has_own_tmp && !is_callers && matches!(mode, Mode::Landlock { .. }) {
        grants.push(grant(tmp, Access::Write, Origin::Private));
    }
    grants
}

fn trusted_paths(inputs: Inputs) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for folder in &inputs.host.trusted {
        paths.push(folder.resolved.path.clone());
        for link in &folder.resolved.links {
            paths.push(link.location.clone());
        }
    }
    paths
}

fn toolchain_grants(toolchain: &Toolchain) -> impl Iterator<Item = RequestedGrant> {
    toolchain.needs.iter().map(|part| RequestedGrant {
        resolved: part.clone(),
        access: Access::Read,
        origin: Origin::Toolchain,
    })
}

/// The grants, sorted by path, without those that a folder above them already gives.
fn least_grants(requested: &[RequestedGrant]) -> Vec<Grant> {
    let mut sorted: Vec<&RequestedGrant> = requested.iter().collect();
    sorted.sort_by_key(|grant| (&grant.resolved.path, Reverse(grant.access)));

    let mut kept = Vec::new();
    // The kept grants above the current path. Each gives more than the one before it.
    let mut above: Vec<&RequestedGrant> = Vec::new();
    for grant in sorted {
        let path = &grant.resolved.path;
        above.retain(|folder| path.starts_with(&folder.resolved.path));
        if above
            .last()
            .is_none_or(|folder| folder.access < grant.access)
        {
            above.push(grant);
            kept.push(Grant {
                path: path.clone(),
                access: grant.access,
                origin: grant.origin,
            });
        }
    }
    kept
}

fn links(
    requested: &[RequestedGrant],
    toolchains: &[Toolchain],
    sockets: &[ResolvedPath],
) -> BTreeMap<PathBuf, PathBuf> {
    let mut paths: Vec<&ResolvedPath> = requested.iter().map(|grant| &grant.resolved).collect();
    for toolchain in toolchains {
        if let Some((_, folder)) = &toolchain.on_path {
            paths.push(folder);
        }
    }
    paths.extend(sockets);
    let links = paths.into_iter().flat_map(|path| &path.links);
    links
        .map(|link| (link.location.clone(), link.target.clone()))
        .collect()
}

fn hidden(files: &[PathBuf], mode: Mode, grants: &[Grant]) -> Vec<PathBuf> {
    let is_visible = |file: &Path| match mode {
        Mode::Landlock { .. } => true,
        // A new root shows all of /usr and /etc, and nothing else where such files are.
        Mode::Namespaces { .. } => file.starts_with("/usr") || file.starts_with("/etc"),
        Mode::Seatbelt | Mode::None => false,
    };
    let is_granted = |file: &Path| grants.iter().any(|grant| file.starts_with(&grant.path));
    let mut hidden = files.to_vec();
    hidden.retain(|file| is_visible(file) && !is_granted(file));
    hidden
}

#[cfg(test)]
#[path = "plan_tests.rs"]
mod tests;
