//! Works out, from the files themselves, how an added agent starts.

use std::{collections::BTreeMap, path::PathBuf};

use acpack_format::{Closure, PackPath, Target, template::Template};
use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{
    draft::{Draft, Start, literal},
    interpreter,
};
use crate::{
    assemble::{
        Spool, Tree, clean_path,
        platform::{first_line, native_targets},
    },
    npm::engines::{self, Requirement},
    terminal,
    text_file::Text,
};

pub const NODE_PATH: &str = "bin/node";
pub const PACKAGE_FILE: &str = "package.json";

/// The command as a person or a registry gave it. The arguments are templates.
#[derive(Debug, Default, Clone)]
pub struct Wanted {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Wanted {
    /// An argument may name a folder of the launch, as in a manifest. Any other `${` stays text.
    pub fn typed(words: &[String]) -> Self {
        let template = |word: &String| match word.parse::<Template>() {
            Ok(_) => word.clone(),
            Err(_) => literal(word),
        };
        Self {
            command: words.first().cloned(),
            args: words.iter().skip(1).map(template).collect(),
            ..Self::default()
        }
    }

    pub fn path(&self) -> Result<Option<PackPath>> {
        let Some(command) = &self.command else {
            return Ok(None);
        };
        clean_path(command, 0)
            .context("the command must be a path inside the pack, such as bin/agent")
    }
}

/// The files that a draft gives.
pub struct Files {
    pub closure: Closure,
    pub tree: Tree,
    pub spool: Spool,
}

impl Files {
    /// Where `path` leads, if that is a file.
    pub fn find(&self, path: &PackPath) -> Option<PackPath> {
        let resolved = self.closure.resolve(path).ok()?;
        let found = resolved.parse().ok()?;
        self.tree.file(&found)?;
        Some(found)
    }

    fn head(&self, path: &PackPath) -> Option<Vec<u8>> {
        let found = self.find(path)?;
        let blob = self.tree.file(&found)?;
        self.spool.head(blob).ok()?
    }

    /// The targets that a native command runs on. Empty for a script, which runs on any.
    pub fn targets_of(&self, start: &Start) -> Vec<Target> {
        let Some(command) = &start.command else {
            return Vec::new();
        };
        let head = self.head(command).unwrap_or_default();
        native_targets(&head).unwrap_or_default()
    }

    pub fn is_for_node(&self, path: &PackPath) -> bool {
        let head = self.head(path).unwrap_or_default();
        let first_line = String::from_utf8_lossy(first_line(&head));
        match first_line.strip_prefix("#!") {
            Some(interpreter) => interpreter
                .split(['/', ' ', '\r'])
                .any(|word| word == "node"),
            None => [".js", ".mjs", ".cjs"]
                .iter()
                .any(|ending| path.as_str().ends_with(ending)),
        }
    }

    /// The start with the wanted command, or else with the only executable that there is.
    pub fn start(&self, wanted: &Wanted) -> Result<Start> {
        let command = match wanted.path()? {
            Some(command) => command,
            None => self.only_program()?,
        };
        let args = wanted.args.iter().map(|arg| self.anchored(arg)).collect();
        Ok(Start {
            command: Some(command),
            args,
            env: wanted.env.clone(),
        })
    }

    /// The only executable file, or the only file of all.
    fn only_program(&self) -> Result<PackPath> {
        let is_single_file = self.closure.entries().len() == 1;
        let programs = self
            .closure
            .files()
            .filter(|file| file.executable || is_single_file);
        let paths: Vec<String> = programs.map(|file| file.path.to_string()).collect();
        match paths.as_slice() {
            [only] => Ok(only.parse()?),
            [] => bail!("it has no executable; name the command after --"),
            several => bail!(
                "it has several executables; name one after --:{}",
                terminal::listed(several)
            ),
        }
    }

    /// Gives the draft its start. The command `node` brings in the pack's own Node, unless the files have one.
    pub fn complete(&self, draft: &mut Draft, wanted: &Wanted) -> Result<()> {
        draft.start = self.start(wanted)?;
        let node: PackPath = NODE_PATH.parse()?;
        if let Some(command) = &draft.start.command
            && command.as_str() == "node"
            && self.find(command).is_none()
        {
            if self.find(&node).is_none() {
                draft.node = Some(node_for(&self.own_requirement())?);
            }
            draft.start.command = Some(node);
        }
        draft.lacks_package_file =
            self.starts_on_node(&draft.start) && self.find(&PACKAGE_FILE.parse()?).is_none();
        self.check_interpreter(&draft.start)
    }

    fn starts_on_node(&self, start: &Start) -> bool {
        let Some(command) = &start.command else {
            return false;
        };
        command.as_str().rsplit('/').next() == Some("node") || self.is_for_node(command)
    }

    /// What a `package.json` at the top of the files asks of Node.
    fn own_requirement(&self) -> Vec<Requirement> {
        let read = || {
            let path = self.find(&PACKAGE_FILE.parse().ok()?)?;
            let bytes = self.spool.read(self.tree.file(&path)?).ok()?;
            let fields: Value = Text::new(PathBuf::new(), &bytes).ok()?.json().ok()?;
            Requirement::new(path.as_str(), &fields["engines"], true)
        };
        match read() {
            Some(requirement) => vec![requirement],
            None => Vec::new(),
        }
    }

    pub fn check_interpreter(&self, start: &Start) -> Result<()> {
        let Some(command) = &start.command else {
            return Ok(());
        };
        interpreter::check(command, &self.head(command).unwrap_or_default())
    }

    /// The agent starts in the workspace, so an argument that names a file of the pack must say so.
    fn anchored(&self, arg: &str) -> String {
        if arg.contains(['.', '/'])
            && let Ok(Some(path)) = clean_path(arg, 0)
            && self.find(&path).is_some()
        {
            return in_pack(&path);
        }
        arg.to_owned()
    }
}

/// The release of Node for a new manifest. The user is told of each package that asks for another.
pub fn node_for(requirements: &[Requirement]) -> Result<String> {
    let release = engines::best_release(requirements)?;
    if let Some(advice) = engines::advice(requirements, &release) {
        terminal::note(advice);
    }
    Ok(release)
}

pub fn in_pack(path: &PackPath) -> String {
    format!("${{ACPACK_ROOT}}/{}", literal(path.as_str()))
}
