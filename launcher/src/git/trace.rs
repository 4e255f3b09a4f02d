//! Follows what git would follow from each repository, and shows every file that can make it run a program to a
//! [`Keeper`]. The keeper sees a file before it is followed, so the audit follows only what it let stand.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    env, fs, mem,
    path::{Path, PathBuf},
};

use super::{
    config::{self, MAX_INCLUDE_DEPTH},
    files::{self, MAX_FILE_BYTES, step},
    layout::{gitfile_target, pointer_target},
    roots::{Roots, is_set_aside},
    walk::Find,
};

const MAX_LINKS: usize = 40;
/// As many bytes of configuration as take about as long as a step, which is one look at one path.
const BYTES_A_STEP: u64 = 32;
const HOOKS: &str = "applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist \
    p4-pre-submit p4-prepare-changelist post-applypatch post-checkout post-commit post-index-change post-merge \
    post-receive post-rewrite post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase \
    pre-receive prepare-commit-msg proc-receive push-to-checkout reference-transaction sendemail-validate update";

/// What git would take a file for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Hook,
    Config,
    /// A link in a git directory, or on the way to a file with a role.
    Link,
    GitFile,
    CommonDir,
    RebaseList,
    MergeStrategy,
    /// A remote defined by a file, as early versions of git did.
    Remote,
}

pub trait Keeper {
    /// `path` is in the roots, with no link before its last component. There may be nothing there.
    fn keep(&mut self, path: &Path, role: Role);
    /// Whether the user had a link at `path`.
    fn had_link(&self, path: &Path) -> bool;

    /// What the user had beneath `folder`.
    fn had_beneath(&self, folder: &Path) -> Vec<PathBuf>;
}

/// Settings and links can multiply the work without end, so it stops after `steps`. Then it gives the starting
/// point that took the most.
pub fn trace(
    roots: &Roots,
    finds: &[(PathBuf, Find)],
    keeper: &mut dyn Keeper,
    steps: u64,
) -> Result<(), PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let (traced, shown, mut shared_hooks) = (HashMap::new(), HashSet::new(), HookPaths::new());
    let mut tracer = Tracer {
        roots,
        keeper,
        home,
        shared_hooks: HookPaths::new(),
        traced,
        shown,
        steps,
    };
    let (mut left, mut costliest) = (steps, (0, PathBuf::new()));
    let mut charge = |tracer: &Tracer, start: PathBuf| {
        let spent = mem::replace(&mut left, tracer.steps) - tracer.steps;
        if spent > costliest.0 {
            costliest = (spent, start);
        }
    };
    for file in config::global_files(&tracer.home)
        .into_iter()
        .chain(["/etc/gitconfig".into()])
    {
        tracer.config(Path::new("/"), &file, &mut shared_hooks);
        charge(&tracer, file);
    }
    tracer.shared_hooks = shared_hooks;
    // A repository above a root may keep its hooks or its included settings inside the root.
    for above in roots
        .folders()
        .iter()
        .flat_map(|root| root.ancestors().skip(1))
    {
        if above.join(".git").exists() {
            tracer.work_tree(above);
            charge(&tracer, above.join(".git"));
        }
    }
    for (path, find) in finds {
        match find {
            _ if tracer.steps == 0 => break,
            Find::WorkTree => tracer.work_tree(path),
            Find::GitDirectory => drop(tracer.git_directory(path)),
            Find::Link => tracer.show(path, Role::Link),
            Find::Unseen | Find::Unlocked(_) => {}
        }
        charge(
            &tracer,
            if matches!(find, Find::WorkTree) {
                path.join(".git")
            } else {
                path.clone()
            },
        );
    }
    if tracer.steps > 0 {
        Ok(())
    } else {
        Err(costliest.1)
    }
}

/// Values of `core.hooksPath`.
type HookPaths = BTreeSet<PathBuf>;

struct Tracer<'a> {
    roots: &'a Roots,
    keeper: &'a mut dyn Keeper,
    home: PathBuf,
    /// Those that hold for every repository.
    shared_hooks: HookPaths,
    /// Those that hold for each git directory traced so far.
    traced: HashMap<PathBuf, HookPaths>,
    /// The keeper reads what it is shown, and any number of settings and links may lead to one file.
    shown: HashSet<(PathBuf, Role)>,
    steps: u64,
}

impl Tracer<'_> {
    /// Nothing, once the steps have run out.
    fn spend(&mut self, steps: u64) -> Option<()> {
        self.steps = self.steps.saturating_sub(steps);
        (self.steps > 0).then_some(())
    }

    fn work_tree(&mut self, folder: &Path) {
        let Some(mut entry) = self.resolve(folder, ".git") else {
            return;
        };
        if !entry.is_dir() {
            self.show(&entry, Role::GitFile);
            let target =
                files::read(&entry).and_then(|text| self.resolve(folder, gitfile_target(&text)?));
            let Some(target) = target else { return };
            entry = target;
        }
        for hooks in self.git_directory(&entry) {
            self.named_hooks(folder, &hooks);
        }
    }

    /// Gives every value of `core.hooksPath` that may hold for it.
    fn git_directory(&mut self, folder: &Path) -> HookPaths {
        // Each may name a common directory, which is traced first. A chain of them can outgrow the stack.
        let (mut chain, mut next) = (Vec::new(), Some(folder.to_owned()));
        while let Some(folder) = next.take_if(|folder| !self.traced.contains_key(folder)) {
            self.traced.insert(folder.clone(), HookPaths::new());
            let pointer = self
                .reach(&folder, "commondir", Role::CommonDir)
                .and_then(|file| files::read(&file));
            next = pointer.and_then(|text| self.resolve(&folder, pointer_target(&text)));
            chain.push(folder);
        }
        let mut hook_paths = next
            .map_or(&self.shared_hooks, |known| &self.traced[&known])
            .clone();
        while let Some(folder) = chain.pop().filter(|_| self.steps > 0) {
            self.own_files(&folder, &mut hook_paths);
            self.traced.insert(folder, hook_paths.clone());
        }
        hook_paths
    }

    fn own_files(&mut self, folder: &Path, hook_paths: &mut HookPaths) {
        for name in ["config", "config.worktree"] {
            self.config(folder, Path::new(name), hook_paths);
        }
        self.reach(folder, "rebase-merge/git-rebase-todo", Role::RebaseList);
        self.reach(folder, "rebase-merge/strategy", Role::MergeStrategy);
        if folder.join("sequencer/opts").exists() {
            self.reach(folder, "sequencer/opts", Role::Config);
        }
        for (name, role) in [
            ("hooks", Role::Hook),
            ("remotes", Role::Remote),
            ("branches", Role::Remote),
        ] {
            self.everything_in(folder, Path::new(name), role);
        }
        // The hooks of a push, and all those of a bare repository, start from the git directory.
        for hooks in &*hook_paths {
            self.named_hooks(folder, hooks);
        }
    }

    /// Follows every include, since its condition may come to hold.
    ///
    /// Level by level, so that a file needs reading only once, however often files include each other.
    fn config(&mut self, base: &Path, file: &Path, hook_paths: &mut HookPaths) {
        let (mut level, mut read) = (vec![file.to_owned()], HashSet::new());
        for _ in 0..=MAX_INCLUDE_DEPTH {
            for file in mem::take(&mut level) {
                let Some(real) = self
                    .reach(base, &file, Role::Config)
                    .filter(|real| real.is_file())
                else {
                    continue;
                };
                // The includes of a linked file start from the link's folder.
                let folder = self.resolve(base, file.with_file_name(""));
                let Some(folder) =
                    folder.filter(|folder| read.insert((folder.clone(), real.clone())))
                else {
                    continue;
                };
                self.spend(
                    real.metadata()
                        .map_or(0, |found| found.len().min(MAX_FILE_BYTES))
                        / BYTES_A_STEP,
                );
                let settings = config::read(&real);
                // A new link on the way to the work tree would have the next checkout write somewhere else.
                if let Some(work_tree) = config::work_tree(&settings) {
                    self.resolve(base, work_tree);
                }
                for setting in settings {
                    let expand = |path| config::expand_home(path, &self.home);
                    hook_paths.extend(setting.value_of("core", "hookspath").map(expand));
                    level.extend(
                        setting
                            .included()
                            .map(|included| folder.join(expand(included))),
                    );
                }
            }
        }
    }

    /// A folder that `core.hooksPath` names. One such as `scripts` holds ordinary files too.
    fn named_hooks(&mut self, base: &Path, folder: &Path) {
        // Husky keeps stubs in `_`, which run the hooks of the folder above.
        let above = folder.parent().filter(|_| folder.ends_with("_"));
        if above.is_some()
            || folder
                .file_name()
                .is_some_and(|name| name.to_string_lossy().ends_with("hooks"))
        {
            self.everything_in(base, folder, Role::Hook);
        }
        for folder in [folder].into_iter().chain(above) {
            let Some(folder) = self.resolve(base, folder) else {
                continue;
            };
            for hook in HOOKS.split(' ') {
                self.reach(&folder, hook, Role::Hook);
            }
        }
    }

    /// A hook often runs the files beside and beneath it, so all of them count.
    fn everything_in(&mut self, base: &Path, folder: &Path, role: Role) {
        let Some(top) = self.resolve(base, folder) else {
            return;
        };
        let mut paths = BTreeSet::from_iter(self.keeper.had_beneath(&top));
        let entries = walkdir::WalkDir::new(&top)
            .min_depth(1)
            .into_iter()
            .flatten();
        let entries = entries.take_while(|_| self.spend(1).is_some());
        paths.extend(
            entries
                .filter(|entry| !entry.file_type().is_dir())
                .map(walkdir::DirEntry::into_path),
        );
        for relative in paths.iter().flat_map(|path| path.strip_prefix(&top)) {
            if !relative.to_string_lossy().ends_with(".sample")
                && !relative.ancestors().any(is_set_aside)
            {
                self.reach(&top, relative, role);
            }
        }
    }

    fn reach(&mut self, base: &Path, relative: impl AsRef<Path>, role: Role) -> Option<PathBuf> {
        self.resolve(base, relative)
            .inspect(|path| self.show(path, role))
    }

    /// Resolves `relative` from `base`, which has no link in it, showing each link before following it.
    fn resolve(&mut self, base: &Path, relative: impl AsRef<Path>) -> Option<PathBuf> {
        let (mut path, mut rest) = (base.to_owned(), relative.as_ref().to_owned());
        'links: for _ in 0..=MAX_LINKS {
            self.spend(1 + rest.components().count() as u64)?;
            let mut components = rest.components();
            while let Some(component) = components.next() {
                step(&mut path, component);
                if path.is_symlink() || self.keeper.had_link(&path) {
                    self.show(&path, Role::Link);
                    if let Ok(target) = fs::read_link(&path) {
                        rest = target.join(components);
                        path.pop();
                        continue 'links;
                    }
                }
            }
            return Some(path);
        }
        None
    }

    fn show(&mut self, path: &Path, role: Role) {
        if self.roots.hold(path) && self.shown.insert((path.to_owned(), role)) {
            self.keeper.keep(path, role);
        }
    }
}
