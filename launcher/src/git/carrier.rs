//! The walk through the user's configuration files that picks out what git needs inside, and copies the files that it names.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use super::{
    carried::{self, Kind},
    condition::Condition,
    config::{self, MAX_INCLUDE_DEPTH, Setting},
    copies::{Copies, Place},
    layout::{common_directory, submodule_directories},
};

const SIGNING_KEYS: [&str; 4] = [
    "commit.gpgsign",
    "tag.gpgsign",
    "tag.forcesignannotated",
    "push.gpgsign",
];
const WITHHELD_COMMAND: &str = "echo 'launcher: this command of your git configuration may hold a secret, \
    so it stays outside; move it into a script on PATH' >&2; false";

pub struct Surroundings<'a> {
    pub user_home: &'a Path,
    pub private_home: &'a Path,
    /// The top of the workspace's work tree, or the workspace if it has none.
    pub work_tree: &'a Path,
    pub git_directory: Option<&'a Path>,
    /// The folders in which the agent can add no hook.
    pub guarded: &'a [PathBuf],
    /// The error completes a sentence whose subject is the path.
    pub locate: &'a dyn Fn(&Path) -> Result<Place, String>,
}

/// How the walk reached a configuration file.
#[derive(Clone, Copy)]
struct Source {
    depth: usize,
    /// An agent can change the file, or one that leads to it.
    by_agent: bool,
    /// Git inside reads the file without help.
    is_seen: bool,
    /// The file applies to the workspace's repository now.
    applies: bool,
}

impl Source {
    const GLOBAL: Self = Self {
        depth: 0,
        by_agent: false,
        is_seen: false,
        applies: true,
    };
    const REPOSITORY: Self = Self {
        is_seen: true,
        ..Self::GLOBAL
    };
}

/// Each error says which file git inside has to do without, and why.
pub struct Carrier<'a> {
    around: &'a Surroundings<'a>,
    pub copies: Copies<'a>,
    /// Git inside has no system file, so these lines go before those of the user's attributes.
    system_attributes: Vec<u8>,
    /// The names of the filters that have a command.
    pub filters: BTreeSet<Vec<u8>>,
    /// Each signing key that is set anywhere, and whether it is on in the workspace.
    pub signing: BTreeMap<String, bool>,
    /// The workspace's `core.hooksPath`, and whether an agent may have set it.
    hooks: Option<(PathBuf, bool)>,
    /// The keys of the repository's own configuration that have been carried.
    carried_keys: BTreeSet<String>,
}

impl<'a> Carrier<'a> {
    pub fn new(around: &'a Surroundings<'a>) -> Self {
        Self {
            around,
            copies: Copies::new(around.private_home, around.locate),
            system_attributes: Vec::new(),
            filters: BTreeSet::new(),
            signing: BTreeMap::new(),
            hooks: None,
            carried_keys: BTreeSet::new(),
        }
    }

    /// Appends the system's and the user's settings to `global`, and what must win over a repository's to `overrides`.
    pub fn carry(
        &mut self,
        global: &mut Vec<Setting>,
        overrides: &mut Vec<Setting>,
    ) -> Result<(), String> {
        let home = self.around.user_home;
        let system = config::system_files();
        if let Some(file) = system.attributes
            && file.is_file()
        {
            self.system_attributes = self.copies.read(&file)?;
            self.system_attributes.push(b'\n');
        }
        for (name, file) in [("excludesfile", "ignore"), ("attributesfile", "attributes")] {
            let path = config::user_folder(home).join(file);
            if path.exists() || (file == "attributes" && !self.system_attributes.is_empty()) {
                self.carry_setting(
                    Setting::with_path("core", name, &path),
                    Source::GLOBAL,
                    global,
                )?;
            }
        }
        for file in system.config.into_iter().chain(config::global_files(home)) {
            if file.is_file() {
                self.carry_file(&file, Source::GLOBAL, global)?;
            }
        }

        if let Some(own) = self.around.git_directory {
            self.carry_repository(own, overrides)?;
        }
        // Git takes only full paths for the files that the environment includes.
        let top = Path::new("/");
        self.carry_settings(
            config::from_environment(),
            top,
            top,
            Source::GLOBAL,
            overrides,
        )?;
        if let Some(common) = self.around.git_directory.map(common_directory)
            && let Some(copy) = self.hooks_out_of_reach(common)?
        {
            let setting = Setting::with_path("core", "hookspath", &copy);
            self.override_in(common, &[setting], overrides);
        }
        Ok(())
    }

    /// The folder that the workspace's `core.hooksPath` names outside.
    pub fn configured_hooks(&self) -> Option<PathBuf> {
        let (named, _) = self.hooks.as_ref()?;
        Some(self.around.work_tree.join(named))
    }

    /// Makes `setting` win in each repository that uses the workspace's `core.hooksPath`.
    pub fn override_where_hooks_apply(&mut self, setting: Setting, overrides: &mut Vec<Setting>) {
        match (&self.hooks, self.around.git_directory) {
            (Some((_, true)), Some(own)) => {
                self.override_in(common_directory(own), &[setting], overrides);
            }
            _ => overrides.push(setting),
        }
    }

    fn carry_repository(&mut self, own: &Path, overrides: &mut Vec<Setting>) -> Result<(), String> {
        let common = common_directory(own);
        for submodule in submodule_directories(own) {
            for setting in config::read(&submodule.join("config")) {
                self.note(&setting, false);
            }
        }
        self.carried_keys.clear();
        let mut local = Vec::new();
        for file in [common.join("config"), own.join("config.worktree")] {
            if file.is_file() {
                self.carry_file(&file, Source::REPOSITORY, &mut local)?;
            }
        }
        if !local.is_empty() {
            self.override_in(common, &local, overrides);
        }
        Ok(())
    }

    /// Makes `settings` win in the repository at `common` alone.
    fn override_in(&mut self, common: &Path, settings: &[Setting], overrides: &mut Vec<Setting>) {
        let copy = self.copies.add("config", config::to_text(settings));
        for condition in Condition::for_repository(common) {
            overrides.push(condition.include(&copy));
        }
    }

    /// Appends to `out` what git inside needs of a configuration file.
    fn carry_file(
        &mut self,
        named: &Path,
        mut source: Source,
        out: &mut Vec<Setting>,
    ) -> Result<(), String> {
        if source.depth > MAX_INCLUDE_DEPTH {
            return Err(format!("{named:?} is included too deeply"));
        }
        let path = match self.copies.locate(named, source.by_agent)? {
            Place::Inside {
                path,
                as_named,
                agent_writes,
            } => {
                source.by_agent |= agent_writes;
                source.is_seen &= as_named;
                path
            }
            Place::Outside(path) => {
                source.is_seen = false;
                path
            }
            Place::Absent => return Ok(()),
        };
        if !path.is_file() {
            return Ok(());
        }
        let settings = config::parse(&self.copies.read(&path)?)
            .ok_or_else(|| format!("{named:?} is not valid git configuration"))?;
        self.carry_settings(settings, named, &path, source, out)
    }

    /// `named` and `real` are the paths of the file that holds `settings`.
    fn carry_settings(
        &mut self,
        settings: Vec<Setting>,
        named: &Path,
        real: &Path,
        source: Source,
        out: &mut Vec<Setting>,
    ) -> Result<(), String> {
        for setting in settings {
            if setting.included().is_some() {
                self.carry_include(&setting, named, real, source, out)?;
            } else {
                self.carry_setting(setting, source, out)?;
            }
        }
        Ok(())
    }

    /// Git takes a relative path from the including file as it was `named`, and a relative pattern from its `real` place.
    fn carry_include(
        &mut self,
        setting: &Setting,
        named: &Path,
        real: &Path,
        mut source: Source,
        out: &mut Vec<Setting>,
    ) -> Result<(), String> {
        let around = self.around;
        let value = setting.included().unwrap_or_default();
        let file = named
            .with_file_name("")
            .join(config::expand_home(value, around.user_home));
        source.depth += 1;
        source.is_seen &= !value.starts_with(b"~");
        let Some(written) = &setting.subsection else {
            return self.carry_file(&file, source, out);
        };

        // Git inside judges the condition, since branches change and the workspace may hold other repositories.
        let condition = Condition::new(written, &real.with_file_name(""), around.user_home);
        let unborn = around.work_tree.join(".git");
        let git_directory = around.git_directory.unwrap_or(&unborn);
        let holds = condition.holds(git_directory);
        if condition.has_login() && holds {
            return self.carry_file(&file, source, out);
        }
        if condition.has_login() || !condition.may_hold(&[around.work_tree, git_directory]) {
            return Ok(());
        }
        source.applies &= holds;
        source.is_seen &= condition.0 == *written;
        let mut included = Vec::new();
        self.carry_file(&file, source, &mut included)?;
        if !included.is_empty() {
            let copy = self.copies.add("config", config::to_text(&included));
            out.push(condition.include(&copy));
        }
        Ok(())
    }

    fn carry_setting(
        &mut self,
        mut setting: Setting,
        source: Source,
        out: &mut Vec<Setting>,
    ) -> Result<(), String> {
        self.note(&setting, source.applies);
        let Some(kind) = carried::kind(&setting) else {
            return Ok(());
        };
        let written = setting.value.clone().unwrap_or_default();
        let mut is_changed = false;
        match kind {
            Kind::Plain => {}
            Kind::Command => {
                if !source.is_seen && !carried::is_plain_command(&written) {
                    setting.value = Some(WITHHELD_COMMAND.into());
                }
            }
            Kind::File | Kind::Attributes | Kind::Hooks => {
                let path = self.path_inside(kind, &written, source)?;
                let value = path.into_os_string().into_encoded_bytes();
                is_changed = value != written;
                setting.value = Some(value);
            }
        }
        let key = setting.key();
        // What git inside reads by itself is repeated only where it must win over a carried setting.
        if !source.is_seen || is_changed || self.carried_keys.contains(&key) {
            self.carried_keys.insert(key);
            out.push(setting);
        }
        Ok(())
    }

    /// Notes a filter or a wish for signing, which the overrides answer.
    fn note(&mut self, setting: &Setting, applies: bool) {
        let key = setting.key();
        if SIGNING_KEYS.contains(&&*key) {
            let is_on = self.signing.entry(key).or_default();
            if applies {
                *is_on = setting.is_true();
            }
        } else if let Some(name) = setting.filter() {
            self.filters.insert(name.to_vec());
        }
    }

    /// The path at which git inside finds what `value` names.
    fn path_inside(&mut self, kind: Kind, value: &[u8], source: Source) -> Result<PathBuf, String> {
        let named = config::expand_home(value, self.around.user_home);
        if value.starts_with(b"%(prefix)") || named.as_os_str().as_encoded_bytes().starts_with(b"~")
        {
            return Err(format!("{named:?} is not a full path; write it as one"));
        }
        if kind == Kind::Hooks && source.applies {
            self.hooks = Some((named.clone(), source.by_agent));
        }
        let start = match kind {
            Kind::Attributes => self.system_attributes.clone(),
            _ => Vec::new(),
        };
        let absolute = self.around.work_tree.join(&named);
        let bytes = match self.copies.locate(&absolute, source.by_agent)? {
            Place::Outside(path) if kind == Kind::Hooks => return self.copy_hooks(&path),
            Place::Outside(path) if path.is_file() => self.copies.read(&path)?,
            Place::Inside { path, as_named, .. } if start.is_empty() => {
                return Ok(if as_named { named } else { path });
            }
            Place::Inside {
                path, agent_writes, ..
            } if path.is_file() => {
                // A running agent could swap the file for a link while it is being copied.
                if agent_writes || source.by_agent {
                    return Err(format!(
                        "{path:?} is the agent's to change, and cannot be joined to the system's attributes"
                    ));
                }
                self.copies.read(&path)?
            }
            _ if start.is_empty() => return Ok(named),
            _ => Vec::new(),
        };
        Ok(self.copies.add("file", [start, bytes].concat()))
    }

    fn copy_hooks(&mut self, folder: &Path) -> Result<PathBuf, String> {
        if self.around.user_home.starts_with(folder) {
            return Err(format!(
                "the hooks folder {folder:?} holds your home folder"
            ));
        }
        if folder.is_dir() {
            self.copies.add_hooks(folder)
        } else {
            Ok("/dev/null".into())
        }
    }

    /// A copy of the repository's hooks, if a link leads to them or to one of them from inside. Git would skip those.
    fn hooks_out_of_reach(&mut self, common: &Path) -> Result<Option<PathBuf>, String> {
        let configured = self.hooks.clone();
        let is_default = configured.is_none();
        let (named, mut by_agent) = configured.unwrap_or((common.join("hooks"), false));
        let absolute = self.around.work_tree.join(named);
        let folder = match self.copies.locate(&absolute, by_agent)? {
            Place::Outside(folder) if is_default => return self.copy_hooks(&folder).map(Some),
            Place::Inside {
                path, agent_writes, ..
            } => {
                by_agent |= agent_writes;
                path
            }
            _ => return Ok(None),
        };
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            if !entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                continue;
            }
            let hook = entry.path();
            match self.copies.locate(&hook, by_agent)? {
                Place::Absent | Place::Inside { as_named: true, .. } => {}
                _ if by_agent => {
                    return Err(format!(
                        "{hook:?} leads through a link outside; link it directly"
                    ));
                }
                _ => return self.copies.add_hooks(&folder).map(Some),
            }
        }
        Ok(None)
    }
}
