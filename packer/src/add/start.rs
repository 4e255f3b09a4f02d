//! Works out, from the files themselves, how an added agent starts.

use std::collections::BTreeMap;

use acpack_format::{Closure, PackPath, Target, template::Template};
use anyhow::{Context, Result, bail};

use super::draft::{Draft, Start, literal};
use crate::{
    assemble::{Spool, Tree, clean_path, platform::native_targets},
    terminal,
};

pub const NODE_PATH: &str = "bin/node";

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
        let template = |word: &String| {
            word.parse::<Template>()
                .map_or_else(|_| literal(word), |_| word.clone())
        };
        Self {
            command: words.first().cloned(),
            args: words.iter().skip(1).map(template).collect(),
            ..Self::default()
        }
    }

    pub fn path(&self) -> Result<Option<PackPath>> {
        let path = self
            .command
            .as_ref()
            .map_or(Ok(None), |command| clean_path(command, 0));
        path.context("the command must be a path inside the pack, such as bin/agent")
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
        self.closure
            .resolve(path)
            .ok()?
            .parse()
            .ok()
            .filter(|found| self.tree.file(found).is_some())
    }

    fn head(&self, path: &PackPath) -> Option<Vec<u8>> {
        self.spool.head(self.tree.file(&self.find(path)?)?).ok()?
    }

    /// The targets that a native command runs on. Empty for a script, which runs on any.
    pub fn targets_of(&self, start: &Start) -> Vec<Target> {
        start
            .command
            .as_ref()
            .and_then(|command| native_targets(&self.head(command)?))
            .unwrap_or_default()
    }

    pub fn is_for_node(&self, path: &PackPath) -> bool {
        let head = self.head(path).unwrap_or_default();
        let first_line =
            String::from_utf8_lossy(head.split(|&byte| byte == b'\n').next().unwrap_or_default());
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
        let programs = self
            .closure
            .files()
            .filter(|file| file.executable || self.closure.entries().len() == 1);
        let command = match (
            wanted.path()?,
            programs
                .map(|file| file.path.to_string())
                .collect::<Vec<_>>()
                .as_slice(),
        ) {
            (Some(command), _) => command,
            (None, [only]) => only.parse()?,
            (None, []) => bail!("it has no executable; name the command after --"),
            (None, several) => bail!(
                "it has several executables; name one after --:{}",
                terminal::listed(several)
            ),
        };
        let args = wanted.args.iter().map(|arg| self.anchored(arg)).collect();
        Ok(Start {
            command: Some(command),
            args,
            env: wanted.env.clone(),
        })
    }

    /// Gives the draft its start. The command `node` brings in the pack's own Node, unless the files have one.
    pub fn complete(&self, draft: &mut Draft, wanted: &Wanted) -> Result<()> {
        draft.start = self.start(wanted)?;
        let node: PackPath = NODE_PATH.parse()?;
        if draft
            .start
            .command
            .as_ref()
            .is_some_and(|command| command.as_str() == "node" && self.find(command).is_none())
        {
            draft.node = self.find(&node).is_none();
            draft.start.command = Some(node);
        }
        Ok(())
    }

    /// The agent starts in the workspace, so an argument that names a file of the pack must say so.
    fn anchored(&self, arg: &str) -> String {
        let path = clean_path(arg, 0)
            .ok()
            .flatten()
            .filter(|path| arg.contains(['.', '/']) && self.find(path).is_some());
        path.map_or_else(|| arg.to_owned(), |path| in_pack(&path))
    }
}

pub fn in_pack(path: &PackPath) -> String {
    format!("${{ACPACK_ROOT}}/{}", literal(path.as_str()))
}
