//! The configuration that git gets inside, so that a commit has the content that it would have outside, or fails.
//!
//! The system's and the user's settings become the private home's `.gitconfig`. Git inside reads the repository's
//! own configuration itself, so what must win over that goes into a file that the environment includes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use super::{
    carried::{self, Kind},
    condition::Condition,
    config::{self, MAX_INCLUDE_DEPTH, Setting},
    copies::{Content, Copies, Place},
    layout::{common_directory, submodule_directories},
    lfs,
};

/// The file of the private home whose settings win over a repository's.
pub const OVERRIDES_FILE: &str = ".config/git/overrides";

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

pub struct Settings {
    /// By their paths in the private home.
    pub files: Vec<(PathBuf, Content)>,
    /// What the user should hear at launch.
    pub warnings: Vec<String>,
}

pub fn settings(around: &Surroundings) -> Settings {
    let mut carrier = Carrier {
        around,
        copies: Copies::new(around.private_home, around.locate),
        system_attributes: Vec::new(),
        filters: BTreeSet::new(),
        signing: BTreeMap::new(),
        hooks: None,
        carried_keys: BTreeSet::new(),
    };
    let mut warnings = Vec::new();
    let mut global = Vec::new();
    let mut overrides = Vec::new();
    if let Err(problem) = carrier.carry(&mut global, &mut overrides) {
        let warning =
            format!("the agent's commits will fail: git needs a file from outside, but {problem}");
        let hooks = carrier.copies.add_refusing_hooks(&warning);
        overrides.push(path_setting("core", "hookspath", &hooks));
        warnings.push(warning);
    }
    for key in carrier.signing.keys() {
        let (section, name) = key.split_once('.').expect("each key has a section");
        overrides.push(Setting::new(section, name, b"false"));
    }
    if carrier.signing.get("commit.gpgsign") == Some(&true) {
        warnings.push("you sign your commits, but the agent's will be unsigned".into());
    }
    let mut defaults = carrier.require_filters(&mut overrides);
    if carrier.filters.contains(lfs::FILTER) {
        carrier.provide_lfs_hooks(&mut defaults);
    }

    let mut copies = carrier.copies;
    copies.put(
        ".gitconfig".into(),
        text(&[defaults, global].concat()),
        false,
    );
    if !overrides.is_empty() {
        copies.put(OVERRIDES_FILE.into(), text(&overrides), false);
    }
    Settings {
        files: copies.files,
        warnings,
    }
}

/// How a configuration file was come to.
#[derive(Clone, Copy)]
struct Source {
    depth: usize,
    /// An agent can change it, or a file that leads to it.
    by_agent: bool,
    /// Git inside reads it without help.
    is_seen: bool,
    /// It applies to the workspace's repository now.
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
struct Carrier<'a> {
    around: &'a Surroundings<'a>,
    copies: Copies<'a>,
    /// Git inside has no system file, so these lines go before those of the user's attributes.
    system_attributes: Vec<u8>,
    /// The names of the filters that have a command.
    filters: BTreeSet<Vec<u8>>,
    /// Each signing key that is set anywhere, and whether it is on in the workspace.
    signing: BTreeMap<String, bool>,
    /// The workspace's `core.hooksPath`, and whether an agent may have set it.
    hooks: Option<(PathBuf, bool)>,
    /// The keys of the repository's own configuration that have been carried.
    carried_keys: BTreeSet<String>,
}

impl Carrier<'_> {
    fn carry(
        &mut self,
        global: &mut Vec<Setting>,
        overrides: &mut Vec<Setting>,
    ) -> Result<(), String> {
        let home = self.around.user_home;
        let system = config::system_files();
        if let Some(file) = system.attributes.filter(|file| file.is_file()) {
            self.system_attributes = self.copies.read(&file)?;
            self.system_attributes.push(b'\n');
        }
        for (name, file) in [("excludesfile", "ignore"), ("attributesfile", "attributes")] {
            let path = config::user_folder(home).join(file);
            if path.exists() || (file == "attributes" && !self.system_attributes.is_empty()) {
                self.setting(path_setting("core", name, &path), Source::GLOBAL, global)?;
            }
        }
        for file in system.config.into_iter().chain(config::global_files(home)) {
            if file.is_file() {
                self.file(&file, Source::GLOBAL, global)?;
            }
        }

        let Some(own) = self.around.git_directory else {
            return Ok(());
        };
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
                self.file(&file, Source::REPOSITORY, &mut local)?;
            }
        }
        if let Some(copy) = self.hooks_out_of_reach(common)? {
            local.push(path_setting("core", "hookspath", &copy));
        }
        if !local.is_empty() {
            let copy = self.copies.add("config", text(&local));
            for condition in Condition::for_repository(common) {
                overrides.push(include_if(condition, &copy));
            }
        }
        Ok(())
    }

    /// Appends to `out` what git inside needs of a configuration file.
    fn file(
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
        for (setting, _) in settings {
            if setting.included().is_some() {
                self.include(&setting, [named, &path], source, out)?;
            } else {
                self.setting(setting, source, out)?;
            }
        }
        Ok(())
    }

    /// Git takes a relative path from the including file as it was `named`, and a relative pattern from its `real` place.
    fn include(
        &mut self,
        setting: &Setting,
        [named, real]: [&Path; 2],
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
            return self.file(&file, source, out);
        };

        // Git inside judges the condition, since branches change and the workspace may hold other repositories.
        let condition = Condition::new(written, &real.with_file_name(""), around.user_home);
        let unborn = around.work_tree.join(".git");
        let git_directory = around.git_directory.unwrap_or(&unborn);
        let holds = condition.holds(git_directory);
        if condition.has_login() && holds {
            return self.file(&file, source, out);
        }
        if condition.has_login() || !condition.may_hold(&[around.work_tree, git_directory]) {
            return Ok(());
        }
        source.applies &= holds;
        source.is_seen &= condition.0 == *written;
        let mut included = Vec::new();
        self.file(&file, source, &mut included)?;
        if !included.is_empty() {
            let copy = self.copies.add("config", text(&included));
            out.push(include_if(condition, &copy));
        }
        Ok(())
    }

    fn setting(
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
        } else if let ("filter", Some(name)) = (&*setting.section, &setting.subsection)
            && carried::kind(setting) == Some(Kind::Command)
        {
            self.filters.insert(name.clone());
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
        let bytes = match self
            .copies
            .locate(&self.around.work_tree.join(&named), source.by_agent)?
        {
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
        let configured = self.hooks.take();
        let is_default = configured.is_none();
        let (named, mut by_agent) = configured.unwrap_or((common.join("hooks"), false));
        let folder = match self
            .copies
            .locate(&self.around.work_tree.join(named), by_agent)?
        {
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

    /// As these are defaults, a `core.hooksPath` of the user's or of a repository's wins over them.
    fn provide_lfs_hooks(&mut self, defaults: &mut Vec<Setting>) {
        lfs::complete_copied_hooks(&mut self.copies);
        if self.around.guarded.is_empty() {
            return;
        }
        let common = self.around.git_directory.map(common_directory);
        let own_hooks = common.map(|common| common.join("hooks"));
        let stand_in = lfs::add_stand_in_hooks(&mut self.copies, own_hooks.as_deref());
        let file = self.naming_hooks(&stand_in);
        for folder in self.around.guarded {
            for condition in Condition::for_folder(folder) {
                defaults.push(include_if(condition, &file));
            }
        }
        // A workspace that has the hook keeps its own folder, in which `git lfs install` finds what it expects.
        if let (Some(common), Some(own_hooks)) = (common, own_hooks)
            && own_hooks.join(lfs::UPLOAD_HOOK).exists()
        {
            let file = self.naming_hooks(&own_hooks);
            for condition in Condition::for_repository(common) {
                defaults.push(include_if(condition, &file));
            }
        }
    }

    /// Adds a configuration file that makes `folder` the hooks folder, and returns its full path.
    fn naming_hooks(&mut self, folder: &Path) -> PathBuf {
        let setting = path_setting("core", "hookspath", folder);
        self.copies.add("config", text(&[setting]))
    }

    /// Git stores a file unfiltered if a filter that is not required fails, so every filter is required inside.
    /// A required filter needs both directions: this returns defaults that pass a file through.
    fn require_filters(&self, overrides: &mut Vec<Setting>) -> Vec<Setting> {
        let mut defaults = Vec::new();
        for filter in &self.filters {
            let setting = |name, value: &[u8]| Setting {
                subsection: Some(filter.clone()),
                ..Setting::new("filter", name, value)
            };
            overrides.push(setting("required", b"true"));
            defaults.push(setting("clean", b"cat"));
            defaults.push(setting("smudge", b"cat"));
        }
        defaults
    }
}

fn path_setting(section: &str, name: &str, path: &Path) -> Setting {
    Setting::new(section, name, path.as_os_str().as_encoded_bytes())
}

fn include_if(condition: Condition, file: &Path) -> Setting {
    Setting {
        subsection: Some(condition.0),
        ..path_setting("includeif", "path", file)
    }
}

fn text(settings: &[Setting]) -> Vec<u8> {
    let mut text = Vec::new();
    for setting in settings {
        setting.write(&mut text);
    }
    text
}
