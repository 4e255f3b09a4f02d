//! Everything that planning needs to know of the flags and the host, with each path followed to its place.

use std::{
    env,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use acpack_format::{Locations, Profile, profile::Variable};

use super::{
    Access, Layout, Origin,
    place::Place,
    state_folder,
    toolchains::{self, Toolchain},
};
use crate::{
    cli::Allowed,
    credentials::Bound,
    egress::Rules,
    git,
    refusal::{Code, OrRefuse, Refusal},
    state::session::SessionId,
};

#[derive(Debug, Clone)]
pub struct Wanted {
    pub place: Place,
    pub access: Access,
    pub origin: Origin,
}

pub struct Request<'a> {
    pub profile: &'a Profile,
    pub layout: Layout,
    pub workspace: Place,
    pub workspace_owner: u32,
    pub read_only: bool,
    /// What the caller asked for, the workspace included.
    pub wanted: Vec<Wanted>,
    pub system: Vec<Wanted>,
    pub toolchains: Vec<Toolchain>,
    pub user_home: Place,
    pub state: Place,
    /// The store and the catalog, by the name that messages give them.
    pub trusted: Vec<(&'static str, Place)>,
    pub network: Rules,
    pub credentials: Vec<Variable>,
    /// Each `--env`.
    pub variables: Vec<String>,
    pub is_root: bool,
}

impl<'a> Request<'a> {
    pub fn gather(
        allowed: &Allowed,
        locations: &Locations,
        layout: Layout,
        profile: &'a Profile,
        credentials: &[Bound],
    ) -> Result<Self, Refusal> {
        let mut request = Self::trial(locations, layout, profile)?;
        request.credentials = credentials.iter().map(|bound| bound.name.clone()).collect();
        request.variables.clone_from(&allowed.env);
        if !allowed.offline {
            request.network = Rules::plan(
                profile,
                &request.credentials,
                &allowed.allow_host,
                &allowed.endpoint,
            )?;
        }

        request.read_only = allowed.read_only;
        let access = if allowed.read_only {
            Access::Read
        } else {
            Access::Write
        };
        request.want(
            allowed.workspace.as_deref().unwrap_or(".".as_ref()),
            access,
            Origin::Workspace,
        )?;
        request.workspace = request.wanted[0].place.clone();
        request.workspace_owner = request
            .workspace
            .path
            .metadata()
            .map_or(request.workspace_owner, |found| found.uid());
        for (paths, access, origin) in [
            (
                allowed.agent_home.as_slice(),
                Access::Write,
                Origin::AgentHome,
            ),
            (&allowed.skill, Access::Read, Origin::Skill),
            (&allowed.allow_read, Access::Read, Origin::AllowRead),
            (&allowed.allow_write, Access::Write, Origin::AllowWrite),
        ] {
            paths
                .iter()
                .try_for_each(|path| request.want(path, access, origin))?;
        }
        let granted = request
            .wanted
            .iter()
            .filter(|wanted| wanted.access >= access);
        let granted: Vec<_> = granted.map(|wanted| wanted.place.path.as_path()).collect();
        for repository in git::outside_directories(&request.workspace.path, &granted)? {
            request.want(&repository, access, Origin::GitDirectory)?;
        }
        Ok(request)
    }

    /// A request for nothing of the caller's: the agent works in its private folder, with no network.
    pub fn trial(
        locations: &Locations,
        layout: Layout,
        profile: &'a Profile,
    ) -> Result<Self, Refusal> {
        let user_home = Place::find_or_real(&env::home_dir().unwrap_or_else(|| "/".into()));
        let user = rustix::process::geteuid();
        let mut trusted: Vec<(_, PathBuf)> = Vec::new();
        trusted.extend(
            locations
                .store()
                .ok()
                .map(|store| ("the store", store.root().to_owned())),
        );
        for part in ["manifests", "closures"] {
            trusted.extend(
                locations
                    .catalog
                    .as_ref()
                    .map(|catalog| ("the catalog", catalog.join(part))),
            );
        }
        let system = [
            (crate::host::SYSTEM_FILES, Access::Read),
            (crate::host::DEVICES, Access::Device),
        ];
        let system = system.into_iter().flat_map(|(patterns, access)| {
            let places = Place::real("/".as_ref()).matching(patterns).into_iter();
            places.map(move |place| Wanted {
                place,
                access,
                origin: Origin::System,
            })
        });
        Ok(Self {
            profile,
            workspace: Place::real(&layout.tmp),
            layout,
            workspace_owner: user.as_raw(),
            read_only: false,
            wanted: Vec::new(),
            system: system.collect(),
            toolchains: toolchains::find(&user_home.path),
            user_home,
            state: Place::find(&state_folder(locations)?)
                .or_refuse(Code::ScratchUnusable, "find the state folder")?,
            trusted: trusted
                .into_iter()
                .map(|(name, path)| (name, Place::find_or_real(&path)))
                .collect(),
            network: Rules::offline(),
            credentials: Vec::new(),
            variables: Vec::new(),
            is_root: user.is_root(),
        })
    }

    fn want(&mut self, path: &Path, access: Access, origin: Origin) -> Result<(), Refusal> {
        let place = Place::find(path)
            .map_err(|cause| origin.refuse(path, format_args!("cannot be found: {cause}")))?;
        if !matches!(origin, Origin::AllowRead | Origin::AllowWrite) && !place.path.is_dir() {
            return Err(origin.refuse(path, "is not a folder"));
        }
        self.wanted.push(Wanted {
            place,
            access,
            origin,
        });
        Ok(())
    }

    /// Has the agent use a session's home, rather than one that is removed with the launch.
    pub fn keep_home(&mut self, session: Option<&SessionId>) {
        if let Some(id) = session {
            self.layout.home = id.home(&self.state.path);
        }
    }

    pub fn paths_of(&self, origin: Origin) -> impl Iterator<Item = &Path> {
        self.wanted
            .iter()
            .filter(move |wanted| wanted.origin == origin)
            .map(|wanted| wanted.place.path.as_path())
    }
}

impl Origin {
    pub(super) fn refuse(self, path: &Path, problem: impl std::fmt::Display) -> Refusal {
        let (code, what) = match self {
            Self::Workspace => (Code::WorkspaceRefused, "the workspace"),
            Self::GitDirectory => (Code::WorkspaceRefused, "the git directory"),
            Self::AgentHome => (Code::GrantRefused, "--agent-home"),
            Self::Skill => (Code::GrantRefused, "--skill"),
            Self::AllowRead => (Code::GrantRefused, "--allow-read"),
            Self::AllowWrite => (Code::GrantRefused, "--allow-write"),
            Self::Snapshot | Self::Private | Self::Toolchain | Self::System => {
                (Code::ScratchUnusable, "the folder")
            }
        };
        code.because(format_args!("{what} {} {problem}", path.display()))
    }
}
