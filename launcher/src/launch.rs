//! The path from `main` to `exec`. Each stage is a type that only the stage before it can make:
//! [`Resolved`], [`Planned`], [`Confined`], [`Admitted`], and then [`Running`].

use std::{fs::File, os::fd::OwnedFd, sync::Arc};

use acpack_format::{
    Closure,
    session::{FORMAT, Record},
};
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::{
    admission::{self, Admission, Pinned},
    credentials::{self, Credentials},
    egress::{Proxy, direct::java},
    events::{Events, Exit, Phases, Receipt},
    gate, host,
    notice::Notice,
    policy::{
        self, HostFacts, Inputs, Isolation, LaunchSpec, Layout, Policy, Program, SandboxPolicy,
        Snapshot, network,
    },
    process::{Chosen, Guardian, Inbox, Invocation, Running, SetUp, Start, Wiring},
    question,
    refusal::{Code, OrRefuse, Refusal},
    sandbox,
    state::{
        cache::Cache,
        home_plan::HomePlan,
        launch_folder::{LaunchFolder, sweep_abandoned},
        maven,
        passes::Passes,
        session::{Session, SessionLock},
        shared_session::{self, Tenancy},
        shared_snapshot::SharedSnapshot,
    },
};

/// The pin is known, the pack's description and profile match it, and the credentials are bound.
pub struct Resolved<'a> {
    spec: &'a LaunchSpec,
    pinned: Pinned,
    credentials: Credentials,
    guardian: Guardian,
    phases: Phases,
}

/// The host has been examined, and there is a policy for each mode that may be tried.
pub struct Planned<'a> {
    resolved: Resolved<'a>,
    folder: LaunchFolder,
    /// The folder's layout, with the session's home if there is one.
    layout: Layout,
    session: Option<Session>,
    cache: Option<Cache>,
    shared: Option<SharedSnapshot>,
    host: HostFacts,
    network: network::Rules,
    /// The strongest mode first.
    candidates: Vec<SandboxPolicy>,
}

/// The sandbox is set up, and a confined process waits in it. The snapshot is not yet verified.
pub struct Confined<'a> {
    waiting: Waiting<'a>,
    admission: Admission,
    snapshot: OwnedFd,
}

/// Every byte of the pack has matched its pin, and is in the snapshot.
pub struct Admitted<'a> {
    waiting: Waiting<'a>,
    verified: admission::Verified,
}

/// A launch that lacks only the pack's files.
struct Waiting<'a> {
    spec: &'a LaunchSpec,
    pinned: Pinned,
    policy: Policy,
    start: Start,
    credentials: Credentials,
    phases: Phases,
    /// What the user hears after the receipt.
    warnings: Vec<String>,
}

impl<'a> Resolved<'a> {
    /// `credentials` is the descriptor of `--credentials-fd`.
    pub fn new(
        spec: &'a LaunchSpec,
        credentials: Option<File>,
        needs_credential: bool,
    ) -> Result<Self, Refusal> {
        let phases = Phases::start();
        question::check_can_ask(spec)?;
        sandbox::forbid_core_dumps()
            .or_refuse(Code::IsolationUnavailable, "turn off core dumps")?;
        // The guardian gets ready while this process plans.
        let guardian = Guardian::spawn()?;
        let pinned = admission::resolve(&spec.locations, &spec.pack)?;
        spec.program.check_offered_by(&pinned.pack.profile)?;
        if cfg!(target_os = "macos") {
            policy::macos::check(spec, &pinned.pack.profile)?;
        }
        let credentials = credentials::bind(
            &network::Declarations::new(&pinned.pack.profile, &spec.permissions.credential)?,
            &spec.bind,
            credentials,
            needs_credential,
        )?;
        Ok(Self {
            spec,
            pinned,
            credentials,
            guardian,
            phases,
        })
    }

    pub fn plan(mut self) -> Result<Planned<'a>, Refusal> {
        let spec = self.spec;
        let modes = host::modes(spec.isolation)?;
        self.guardian.start_supervisor(modes[0]);
        let folder = LaunchFolder::create(&spec.locations)?;
        let mut host = host::gather(&spec.permissions, &spec.locations)?;
        host.trusted
            .extend(host::settings_files(spec.settings.as_deref()));
        let session = spec
            .session_id(&self.pinned.pack.description.provider, &host.workspace.path)
            .map(|id| Session::new(id, &host.state.path));
        let mut layout = match &session {
            Some(session) => folder.layout.clone().with_home(session.home()),
            None => folder.layout.clone(),
        };
        let cache = match &spec.permissions.cache {
            Some(name) => Some(Cache::new(name, &host.state.path)?),
            None => None,
        };
        layout.cache = cache.as_ref().map(Cache::files);
        let mut shared = None;
        if spec.snapshot == Snapshot::Shared {
            let address = self.pinned.pack.address;
            let snapshot = SharedSnapshot::new(&host.state.path, address, layout.snapshot);
            layout.snapshot = snapshot.copy();
            shared = Some(snapshot);
        }
        let network = policy::plan_network(
            &spec.permissions,
            &self.pinned.pack.profile,
            &self.credentials.names(),
        )?;
        let candidates = self.plan_sandboxes(&host, &layout)?;
        if spec.program.is_packs() {
            gate::check_configuration(&self.pinned.pack.profile.refuse, &host.workspace.path)?;
        }
        self.phases.finish("plan");
        Ok(Planned {
            resolved: self,
            folder,
            layout,
            session,
            cache,
            shared,
            host,
            network,
            candidates,
        })
    }

    /// A long list is parsed by threads that end here. Any that stayed would keep root's capabilities.
    fn list_files(&self) -> Result<Closure, Refusal> {
        let pack = &self.pinned.pack;
        let parse = |pool: &ThreadPool| pool.install(|| pack.closure());
        let files = ThreadPoolBuilder::new()
            .build_scoped(ThreadBuilder::run, parse)
            .or_refuse(Code::Internal, "start a thread")?;
        Ok(files?)
    }

    fn plan_sandboxes(
        &self,
        host: &HostFacts,
        layout: &Layout,
    ) -> Result<Vec<SandboxPolicy>, Refusal> {
        let may_change_agent =
            self.spec.program.is_packs() && policy::any_loads_code(&self.spec.permissions.env);
        let agent_files = may_change_agent.then(|| self.list_files()).transpose()?;
        let inputs = Inputs {
            agent_files: agent_files.as_ref(),
            permissions: &self.spec.permissions,
            profile: &self.pinned.pack.profile,
            host,
            layout,
        };
        let modes = host::modes(self.spec.isolation)?;
        modes
            .into_iter()
            .map(|mode| policy::plan_sandbox(inputs, mode))
            .collect()
    }
}

impl<'a> Planned<'a> {
    /// Confining comes before admission, so that a host that cannot confine is refused at once.
    pub fn confine(
        mut self,
        owner: Option<File>,
        events: &Arc<Events>,
    ) -> Result<Confined<'a>, Refusal> {
        self.folder.cache_lock = self.cache.as_ref().map(Cache::open).transpose()?;
        let shared = self.open_shared_snapshot()?;
        let home = HomePlan::new(&self.candidates, &self.network, &self.host);
        let (session_lock, tenancy) = self.open_session(&home)?;
        let Resolved {
            spec,
            pinned,
            credentials,
            mut guardian,
            mut phases,
        } = self.resolved;
        let profile = &pinned.pack.profile;
        let wiring = match spec.program {
            Program::Agent => Wiring::Pipes,
            Program::Terminal(_) | Program::Command(_) => Wiring::like_own(),
        };
        guardian.adopt(self.folder, session_lock, events)?;
        let set_up = SetUp::begin(&guardian, self.candidates, wiring);

        // While the other processes set up the sandbox, this one does all that does not depend on the mode.
        // It has started no thread yet, so no thread keeps a capability.
        if spec.isolation != Isolation::None {
            sandbox::drop_capabilities()?;
        }
        sandbox::tune_launcher()?;
        let inbox = Inbox::open(owner)?;
        sweep_abandoned(&self.layout);
        let proxy = Proxy::start(
            self.network.clone(),
            credentials.bound.clone(),
            &self.layout.trust,
            events.notifier(),
            events.traffic(),
        )?;
        let warnings = home.write(&tenancy, set_up.policy(), profile, &self.host)?;
        if self.host.has_closed_maven_settings {
            maven::write_settings(&self.layout)?;
        }
        let ends_tls = !credentials.bound.is_empty() || !spec.permissions.endpoint.is_empty();
        let java_trust = java::trust_variables(set_up.policy(), ends_tls)?;
        // Other launches may wait from here on, so the work on the home, which an agent can make slow, comes first.
        let admission = Admission::begin(&pinned.pack, shared)?;

        let Chosen {
            mut policy,
            sandbox,
            snapshot,
        } = set_up.finish()?;
        guardian.contain(&mut policy)?;
        let mut invocation = Invocation::new(
            &spec.program,
            &policy,
            profile,
            sandbox.proxy_address,
            wiring,
        );
        invocation.environment.extend(credentials.placeholders());
        invocation.environment.extend(java_trust);
        let policy = Policy {
            sandbox: policy,
            network: self.network,
            credentials: credentials.names(),
        };
        tenancy.share()?;
        phases.finish("confine");
        let waiting = Waiting {
            warnings,
            spec,
            pinned,
            policy,
            start: Start {
                invocation,
                sandbox,
                guardian,
                proxy,
                inbox,
                events: events.clone(),
            },
            credentials,
            phases,
        };
        Ok(Confined {
            waiting,
            admission,
            snapshot,
        })
    }

    fn open_shared_snapshot(&mut self) -> Result<Option<(SharedSnapshot, Passes)>, Refusal> {
        let Some(snapshot) = self.shared.take() else {
            return Ok(None);
        };
        let (lock, passes) = snapshot.open()?;
        self.folder.snapshot_lock = Some(lock);
        Ok(Some((snapshot, passes)))
    }

    fn open_session(&mut self, home: &HomePlan) -> Result<(Option<SessionLock>, Tenancy), Refusal> {
        let Some(session) = self.session.take() else {
            return Ok((None, Tenancy::Alone));
        };
        let record = self.session_record();
        if !self.resolved.spec.keep_history {
            let lock = session.open(&record, &self.layout.scratch)?;
            return Ok((Some(lock), Tenancy::Alone));
        }
        let contents = home.describe(&self.candidates[0]);
        session.create_if_new(&record, &self.layout.scratch)?;
        let (lock, tenancy) = shared_session::open(session, &record, contents)?;
        Ok((Some(lock), tenancy))
    }

    /// What a session that this launch uses must be bound to.
    fn session_record(&self) -> Record {
        let pack = &self.resolved.pinned.pack;
        Record {
            format: FORMAT,
            provider: pack.description.provider.clone(),
            address: pack.address,
            workspace: self.host.workspace.path.clone(),
            read_only: self.resolved.spec.permissions.read_only,
        }
    }

    /// The pack, and the policy that a launch would run it under. It starts no agent and creates no session.
    pub fn explain(self, events: &Events) -> Result<(Pinned, Policy), Refusal> {
        // Only a real set-up shows which mode works. This one has a throwaway home.
        let trials = self
            .resolved
            .plan_sandboxes(&self.host, &self.folder.layout)?;
        let credentials = self.resolved.credentials.names();
        let Resolved {
            pinned,
            mut guardian,
            ..
        } = self.resolved;
        guardian.adopt(self.folder, None, events)?;
        let mut trial = SetUp::begin(&guardian, trials, Wiring::Pipes).finish()?;
        guardian.contain(&mut trial.policy)?;

        let sandbox = self
            .candidates
            .into_iter()
            .find(|candidate| candidate.mode == trial.policy.mode);
        let mut sandbox = sandbox.expect("the trials have the candidates' modes");
        sandbox.limits = trial.policy.limits;
        Ok((
            pinned,
            Policy {
                sandbox,
                network: self.network,
                credentials,
            },
        ))
    }
}

impl<'a> Confined<'a> {
    pub fn admit(self) -> Result<Admitted<'a>, Refusal> {
        let Self {
            mut waiting,
            admission,
            snapshot,
        } = self;
        let is_ended = || waiting.start.inbox.early_stop().is_some();
        let mut verified = admission.finish(&waiting.pinned.pack, snapshot, &is_ended)?;
        if let Some(warning) = verified.warning.take() {
            waiting.warnings.push(warning);
        }
        waiting.phases.finish("admit");
        Ok(Admitted { waiting, verified })
    }
}

impl Admitted<'_> {
    /// Sends the receipt, starts the agent, and returns once its whole tree is dead and cleaned up.
    pub fn run(self, events: &Arc<Events>) -> Result<Exit, Refusal> {
        let Self { waiting, verified } = self;
        let pinned = &waiting.pinned;
        let policy = &waiting.policy;
        let start = waiting.start;
        events.receipt(&Receipt::new(
            waiting.spec,
            pinned,
            policy,
            &verified,
            waiting.phases,
        ));
        for message in waiting.warnings {
            events.notice(Notice::Warning { message });
        }
        if let Some(stop) = start.inbox.early_stop() {
            return Ok(Exit::by_signal(stop.signal, stop.cause));
        }
        if start.invocation.is_job {
            events.hold_until_exit();
        }
        waiting.credentials.follow_replacements(events.notifier())?;
        let gated_by = (waiting.spec.program == Program::Agent).then_some(&pinned.pack.profile);
        Running::start(start, verified, &policy.sandbox, gated_by)?.wait()
    }
}
