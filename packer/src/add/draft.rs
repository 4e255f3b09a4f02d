//! A manifest that is being written for someone.

use std::collections::{BTreeMap, BTreeSet};

use acpack_format::{PackPath, Target};
use toml::{Table, Value};

const HOSTS: &str = "# Hosts that it may reach with no credential.\n# hosts = [\"example.com\"]\n";
const PATH: &str = "# Folders of the pack to put on PATH, if it starts Node or a package's program by name.\n\
                    # path = [\"bin\", \"node_modules/.bin\"]\n";
const CREDENTIALS: &str = r#"
# The agent reaches no host and gets no secret until they are declared here. It holds only a placeholder for a
# credential; the launcher puts the real value into this header of requests to these hosts.
# [profile.credentials.EXAMPLE_API_KEY]
# header = "authorization"
# hosts = ["api.example.com"]
"#;

#[derive(Debug, Default, Clone)]
pub struct Draft {
    pub version: String,
    /// An empty list stands for all targets.
    pub targets: Vec<Target>,
    /// The release of Node that the pack brings.
    pub node: Option<String>,
    pub exclude: Vec<String>,
    pub dependencies: BTreeMap<String, String>,
    /// The keys of each `[[source]]`, in order.
    pub sources: Vec<Vec<(&'static str, Value)>>,
    pub start: Start,
    /// The targets that start differently.
    pub start_for: BTreeMap<Target, Start>,
    /// Whether some of the files could not be had. An edit to the manifest may mend that, and no option can.
    pub is_partial: bool,
    /// Whether the agent starts on Node, and its files have no `package.json` at the top.
    pub lacks_package_file: bool,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Start {
    pub command: Option<PackPath>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Draft {
    pub fn to_toml(&self) -> String {
        let mut text = String::from(
            "#:schema ../manifest.schema.json\n# After any change here, run `pack lock`.\n\n",
        );
        text += &line("version", self.version.as_str());
        text += "# Once people have approved it, write \"qualified\": a bare `pack build` then builds it.\n";
        text += &line("status", "candidate");
        if !self.targets.is_empty() {
            let names: Vec<_> = self.targets.iter().map(Target::to_string).collect();
            text += &line("targets", names);
        }
        if let Some(node) = &self.node {
            text += "# The pack brings its own Node, as bin/node.\n";
            text += &line("node", node.as_str());
        }
        text += "# Files to leave out, such as \"*.map\".\n";
        let mut exclude = self.exclude.clone();
        let mut seen = BTreeSet::new();
        exclude.retain(|pattern| seen.insert(pattern.clone()));
        text += &line("exclude", exclude);
        if !self.dependencies.is_empty() {
            text += "\n# Installed in node_modules. No install script runs.\n";
            text += &table("npm.dependencies", &self.dependencies);
        }
        for source in &self.sources {
            text += "\n[[source]]\n";
            for (key, value) in source {
                text += &line(key, value.clone());
            }
        }
        text += "\n# The command is a path inside the pack. It starts in the workspace.\n";
        text += "# In its arguments and variables, ${ACPACK_ROOT} names the pack.\n";
        text += &self.start.to_toml("profile");
        for (target, start) in &self.start_for {
            text += &format!("\n{}", start.to_toml(&format!("profile_for.{target}")));
        }
        text + CREDENTIALS
    }
}

impl Start {
    fn to_toml(&self, name: &str) -> String {
        // A draft is read back to learn its files, before it has a command.
        let command = self.command.as_ref().map_or("unknown", PackPath::as_str);
        let mut text = format!("[{name}]\n");
        text += &line("command", command);
        text += &line("args", self.args.clone());
        if name == "profile" {
            text += PATH;
            text += HOSTS;
        }
        if !self.env.is_empty() {
            text += "\n";
            text += &table(&format!("{name}.env"), &self.env);
        }
        text
    }
}

fn line(key: &str, value: impl Into<Value>) -> String {
    Table::from_iter([(key.to_owned(), value.into())]).to_string()
}

fn table(name: &str, entries: &BTreeMap<String, String>) -> String {
    let mut text = format!("[{name}]\n");
    for (key, value) in entries {
        text += &line(key, value.as_str());
    }
    text
}

/// A template that expands to just this text.
pub fn literal(text: &str) -> String {
    text.replace("${", "$${")
}
