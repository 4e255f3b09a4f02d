//! Which grants are refused, because they would expose too much or let an agent widen a later launch.

use std::path::Path;

use super::{
    facts::{HostFacts, RequestedGrant, ResolvedPath, Toolchain, TrustedFolder},
    grant::{Access, Origin},
    inputs::Inputs,
};

/// Folders that are never taken whole for a toolchain's, beside the user's home.
const SHARED_FOLDERS: [&str; 4] = ["/etc", "/tmp", "/private/etc", "/private/tmp"];
pub const KERNEL_FOLDERS: [&str; 2] = ["/proc", "/sys"];

/// Whether one path is the other or lies beneath it.
pub fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// The error says what is wrong with the grant, and what to do.
pub fn check(inputs: Inputs, grant: &RequestedGrant) -> Result<(), String> {
    let host = inputs.host;
    let path = &grant.resolved.path;
    let is_workspace = matches!(grant.origin, Origin::Workspace | Origin::GitDirectory);
    let is_writable = grant.access == Access::Write;

    if is_workspace && host.user_home.starts_with(path) {
        return Err(
            "is, or holds, your home folder; name a project's folder with --workspace".into(),
        );
    }
    if overlap(path, &host.state.path) {
        let state = host.state.path.display();
        return Err(format!(
            "exposes the state folder {state}; name another folder, or move it with --state"
        ));
    }
    if let Some(temporary) = &inputs.layout.temporary
        && temporary.starts_with(path)
    {
        return Err(
            "exposes the temporary folders of other launches; name a folder within it".into(),
        );
    }
    // A read-only workspace counts too, since an earlier launch may have had it writable.
    if (is_writable || is_workspace)
        && let Some(trusted) = host
            .trusted
            .iter()
            .find(|trusted| could_change(path, trusted))
    {
        let name = trusted.name;
        let folder = trusted.resolved.path.display();
        return Err(format!(
            "would let the agent change {name} ({folder}); move it, or name another folder"
        ));
    }
    if is_writable && KERNEL_FOLDERS.iter().any(|kernel| path.starts_with(kernel)) {
        return Err("would let the agent change the kernel's settings; leave it out".into());
    }
    if is_writable && inputs.permissions.read_only && host.workspace.path.starts_with(path) {
        return Err("holds the workspace, which --read-only protects; drop one of the two".into());
    }
    // The search for toolchains trusts no such link in the first place.
    if grant.origin != Origin::Toolchain
        && let Some(link) = planted_link(host, &grant.resolved)
    {
        let link = link.display();
        return Err(format!(
            "is reached by the link {link}, which an agent can change; name it directly"
        ));
    }
    Ok(())
}

/// Whether writing in `folder` could change `trusted`, or a link on the way to it.
fn could_change(folder: &Path, trusted: &TrustedFolder) -> bool {
    let ResolvedPath { path, links } = &trusted.resolved;
    overlap(folder, path) || links.iter().any(|link| link.location.starts_with(folder))
}

/// A link that leads out of the agent's folders from inside one. An earlier launch may have left it there.
fn planted_link<'a>(host: &HostFacts, resolved: &'a ResolvedPath) -> Option<&'a Path> {
    let workspace = host.workspace.path.as_path();
    let is_agents = |path: &Path| {
        path.starts_with(workspace) || host.writable_paths().any(|folder| path.starts_with(folder))
    };
    let stays_inside = is_agents(&resolved.path) && resolved.path != workspace;
    if stays_inside {
        return None;
    }
    let mut locations = resolved.links.iter().map(|link| link.location.as_path());
    locations.find(|location| is_agents(location))
}

/// The toolchains, without each part that would be refused as an option. Nobody asked for these, so nothing fails.
pub fn usable_toolchains(inputs: Inputs) -> Vec<Toolchain> {
    let mut toolchains = inputs.host.toolchains.clone();
    toolchains.retain(|toolchain| match &toolchain.on_path {
        Some((_, folder)) => is_usable(inputs, folder),
        None => true,
    });
    for toolchain in &mut toolchains {
        toolchain.needs.retain(|need| is_usable(inputs, need));
    }
    toolchains
}

fn is_usable(inputs: Inputs, resolved: &ResolvedPath) -> bool {
    let holds = |folder: &Path| folder.starts_with(&resolved.path);
    if holds(&inputs.host.user_home) || SHARED_FOLDERS.map(Path::new).into_iter().any(holds) {
        return false;
    }
    let grant = RequestedGrant {
        resolved: resolved.clone(),
        access: Access::Read,
        origin: Origin::Toolchain,
    };
    check(inputs, &grant).is_ok()
}
