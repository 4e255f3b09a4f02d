//! The pure function from a request to a policy.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    Access, Grant, Mode, Origin, Policy, Request, environment, place::Place, request::Wanted,
    toolchains::Toolchain,
};
use crate::refusal::Refusal;

pub fn plan(request: &Request, mode: Mode) -> Result<Policy, Refusal> {
    for wanted in request.wanted.iter().chain(&request.system) {
        check(request, wanted)
            .map_err(|problem| wanted.origin.refuse(&wanted.place.path, problem))?;
    }
    let toolchains = usable_toolchains(request);
    let layout = &request.layout;
    let own = [
        (&layout.snapshot, Access::Read, Origin::Snapshot),
        (&layout.trust, Access::Read, Origin::Private),
        (&layout.private, Access::Write, Origin::Private),
        (&layout.home, Access::Write, Origin::Private),
    ];
    let mut all: Vec<Wanted> = own
        .map(|(path, access, origin)| Wanted {
            place: Place::real(path),
            access,
            origin,
        })
        .into();
    all.extend(request.wanted.iter().chain(&request.system).cloned());
    for place in toolchains
        .iter()
        .flat_map(|toolchain| toolchain.needs.iter().chain([&toolchain.folder]))
    {
        all.push(Wanted {
            place: place.clone(),
            access: Access::Read,
            origin: Origin::Toolchain,
        });
    }
    let grants = least_grants(&all);

    let mut private_mounts: Vec<PathBuf> = Vec::new();
    if matches!(mode, Mode::Namespaces { .. }) {
        // A writable folder would widen any grant beneath it, since Landlock cannot subtract.
        let free = |folder: &PathBuf| grants.iter().all(|grant| !overlap(&grant.path, folder));
        private_mounts.extend(
            ["/tmp", "/dev/shm"]
                .map(PathBuf::from)
                .into_iter()
                .filter(free),
        );
    }
    // A folder within a repository can hold its hooks, and only the repository says so.
    let repositories = request
        .paths_of(Origin::Workspace)
        .chain(request.paths_of(Origin::GitDirectory));
    let changeable =
        repositories.filter(|root| writable(request).any(|path| path.starts_with(root)));
    // The agent can point a remote at a repository there, whose hooks a push would run.
    let kept_home = Some(layout.home.as_path()).filter(|home| !home.starts_with(&layout.scratch));
    let audited: BTreeSet<&Path> = changeable
        .chain(writable(request))
        .chain(kept_home)
        .collect();
    Ok(Policy {
        mode,
        workspace: request.workspace.path.clone(),
        workspace_owner: request.workspace_owner,
        read_only: request.read_only,
        links: all
            .iter()
            .flat_map(|wanted| wanted.place.links.iter().cloned())
            .collect(),
        grants,
        private_mounts,
        audited: audited.into_iter().map(Path::to_owned).collect(),
        network: request.network.clone(),
        credentials: request.credentials.clone(),
        environment: environment::plan(request, &toolchains)?,
        layout: layout.clone(),
    })
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

fn writable<'a>(request: &'a Request) -> impl Iterator<Item = &'a Path> {
    request
        .wanted
        .iter()
        .filter(|wanted| wanted.access == Access::Write)
        .map(|wanted| wanted.place.path.as_path())
}

/// Says what is wrong with a grant, and what to do.
fn check(
    request: &Request,
    Wanted {
        place,
        access,
        origin,
    }: &Wanted,
) -> Result<(), String> {
    let path = &place.path;
    let is_workspace = matches!(origin, Origin::Workspace | Origin::GitDirectory);
    if is_workspace && request.user_home.path.starts_with(path) {
        return Err(
            "is, or holds, your home folder; name a project's folder with --workspace".into(),
        );
    }
    if overlap(path, &request.state.path) {
        let state = request.state.path.display();
        return Err(format!(
            "exposes the state folder {state}; name another folder, or move it with --state"
        ));
    }
    if *access == Access::Write || is_workspace {
        for (name, trusted) in request
            .trusted
            .iter()
            .chain([&("the state folder", request.state.clone())])
        {
            if overlap(path, &trusted.path)
                || trusted.links.iter().any(|(link, _)| link.starts_with(path))
            {
                let trusted = trusted.path.display();
                return Err(format!(
                    "would let the agent change {name} ({trusted}); move it, or name another folder"
                ));
            }
        }
    }
    if *access == Access::Write {
        if ["/proc", "/sys"]
            .iter()
            .any(|kernel| path.starts_with(kernel))
        {
            return Err("would let the agent change the kernel's settings; leave it out".into());
        }
        if request.read_only && request.workspace.path.starts_with(path) {
            return Err(
                "holds the workspace, which --read-only protects; drop one of the two".into(),
            );
        }
    }
    match planted_link(request, place) {
        Some(link) => Err(format!(
            "is reached by the link {}, which an agent can change; name it directly",
            link.display()
        )),
        None => Ok(()),
    }
}

/// A link that leads out of the agent's folders from inside one. An earlier launch may have left it there.
fn planted_link<'a>(request: &Request, place: &'a Place) -> Option<&'a Path> {
    let agents_folders = || writable(request).chain([request.workspace.path.as_path()]);
    let is_agents = |path: &Path| agents_folders().any(|folder| path.starts_with(folder));
    let mut links = place.links.iter().map(|(link, _)| link.as_path());
    links.find(|link| {
        is_agents(link) && !(is_agents(&place.path) && place.path != request.workspace.path)
    })
}

/// Nobody asked for these, so what would be refused as a flag is just left out.
fn usable_toolchains(request: &Request) -> Vec<Toolchain> {
    let harmless = |place: &Place| {
        let wanted = Wanted {
            place: place.clone(),
            access: Access::Read,
            origin: Origin::Toolchain,
        };
        let shared = ["/etc", "/tmp", "/private/etc", "/private/tmp"].map(Path::new);
        let mut too_wide = shared.into_iter().chain([request.user_home.path.as_path()]);
        !too_wide.any(|folder| folder.starts_with(&place.path)) && check(request, &wanted).is_ok()
    };
    let mut toolchains = request.toolchains.clone();
    toolchains.retain(|toolchain| harmless(&toolchain.folder));
    toolchains
        .iter_mut()
        .for_each(|toolchain| toolchain.needs.retain(harmless));
    toolchains
}

/// Sorted by path, without those that a folder above them already gives.
fn least_grants(all: &[Wanted]) -> Vec<Grant> {
    let mut sorted: Vec<&Wanted> = all.iter().collect();
    sorted.sort_by_key(|wanted| (&wanted.place.path, std::cmp::Reverse(wanted.access)));
    let mut grants: Vec<Grant> = Vec::new();
    // The kept grants above the current path. Each gives more than the one before.
    let mut above: Vec<&Wanted> = Vec::new();
    for wanted in sorted {
        while above
            .pop_if(|folder| !wanted.place.path.starts_with(&folder.place.path))
            .is_some()
        {}
        if above
            .last()
            .is_none_or(|folder| folder.access < wanted.access)
        {
            above.push(wanted);
            grants.push(Grant {
                path: wanted.place.path.clone(),
                access: wanted.access,
                origin: wanted.origin,
            });
        }
    }
    grants
}
