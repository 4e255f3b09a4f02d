//! The agent's environment, built from nothing.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
};

use acpack_format::profile::Variable;

use super::{
    facts::Toolchain,
    grant::Origin,
    inputs::Inputs,
    layout::XDG_FOLDERS,
    mode::Mode,
    network::{Declarations, proxy_environment},
    variable_checks::{can_load_code, changes_agent, looks_like_token},
};
use crate::{
    git,
    refusal::{Code, Refusal},
};

/// The variables that lead package managers to folders in the cache. pip, uv, Yarn 1 and Go's builds follow
/// `XDG_CACHE_HOME` on Linux, but not all of them do on macOS.
const CACHE_FOLDERS: [(&str, &str); 9] = [
    ("npm_config_cache", "npm"),
    ("YARN_GLOBAL_FOLDER", "yarn-berry"),
    ("COREPACK_HOME", "corepack"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("CARGO_HOME", "cargo"),
    ("GOMODCACHE", "go-modules"),
    ("GOCACHE", "go-build"),
    ("GRADLE_USER_HOME", "gradle"),
];
const JAVA_OPTIONS: &str = "JDK_JAVA_OPTIONS";

const IS_A_CREDENTIAL: &str = "this is a credential; pass it with --bind or --credentials-fd";

#[derive(Default)]
struct Variables(BTreeMap<String, String>);

impl Variables {
    fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.0.insert(name.into(), text(value));
    }
}

pub fn plan(
    inputs: Inputs,
    mode: Mode,
    toolchains: &[Toolchain],
) -> Result<BTreeMap<String, String>, Refusal> {
    let fixed = fixed(inputs, toolchains)?;
    let mut environment = defaults(inputs, toolchains);
    if mode == Mode::Seatbelt {
        // git and cc in /usr/bin cache where the real tools are. The user's own cache chooses what the user runs.
        environment.set("xcrun_db", inputs.layout.tmp.join("xcrun_db"));
    }
    let added = Declarations::new(inputs.profile, &inputs.permissions.credential)?.added;
    for name in &added {
        let problem = if can_load_code(name.as_str()) {
            Some("it would load code from outside the pack; leave it out")
        } else {
            why_refused(inputs, name, "", &fixed)
        };
        if let Some(problem) = problem {
            return Err(Code::EnvRefused.because(format_args!("--credential {name}: {problem}")));
        }
    }
    for assignment in &inputs.permissions.env {
        let (name, value) = parse(assignment)?;
        if added.contains(&name) {
            return Err(Code::EnvRefused.because(format_args!("--env {name}: {IS_A_CREDENTIAL}")));
        }
        if let Some(problem) = why_refused(inputs, &name, value, &fixed) {
            return Err(Code::EnvRefused.because(format_args!("--env {name}: {problem}")));
        }
        if name.as_str() == JAVA_OPTIONS {
            // Java needs the launcher's options too. Of two that disagree, it takes the later.
            let joined = format!("{} {value}", environment.0[JAVA_OPTIONS]);
            environment.set(JAVA_OPTIONS, joined);
        } else {
            environment.set(name.as_str(), value);
        }
    }
    environment.0.extend(fixed.0);
    Ok(environment.0)
}

/// The variables that `--env` may replace.
fn defaults(inputs: Inputs, toolchains: &[Toolchain]) -> Variables {
    let layout = inputs.layout;
    let mut variables = Variables::default();
    variables.set("LANG", "C.UTF-8");
    // The system's git configuration may hold credentials, so it is not granted, and git must not ask for it.
    variables.set("GIT_CONFIG_NOSYSTEM", "1");
    variables.set("GIT_ATTR_NOSYSTEM", "1");
    // Only what the environment includes wins over a repository's own settings.
    let overrides = text(layout.home.join(git::OVERRIDES_FILE)).replace('\'', r"'\''");
    variables.set(
        "GIT_CONFIG_PARAMETERS",
        format!("'include.path={overrides}'"),
    );
    for (name, value) in &inputs.host.git_identity {
        variables.set(name, value);
    }
    if inputs.host.is_root {
        // tar assumes that root can give files away, which it cannot without capabilities.
        variables.set("TAR_OPTIONS", "--no-same-owner");
    }
    if let Some(socket) = &inputs.host.ssh_agent {
        variables.set("SSH_AUTH_SOCK", socket);
    }
    // tmux, zsh and Java look at neither TMPDIR nor HOME.
    variables.set("TMUX_TMPDIR", &layout.tmp);
    variables.set("TMPPREFIX", layout.tmp.join("zsh"));
    let mut properties = vec![
        java_property("java.io.tmpdir", &layout.tmp),
        java_property("user.home", &layout.home),
    ];
    if inputs.host.has_closed_maven_settings {
        properties.push(java_property("maven.conf", &layout.maven_settings()));
    }
    variables.set("pnpm_config_store_dir", layout.pnpm_store());
    if let Some(cache) = &layout.cache {
        for (name, folder) in CACHE_FOLDERS {
            variables.set(name, cache.join(folder));
        }
        properties.push(java_property("maven.repo.local", &cache.join("maven")));
        // Maven locks its repository against other processes only when asked to.
        properties.push("-Daether.syncContext.named.factory=file-lock".into());
        properties.push("-Daether.syncContext.named.nameMapper=file-gav".into());
        // Another launch's daemon is out of reach.
        let daemons = layout.tmp.join("gradle-daemons");
        properties.push(java_property("org.gradle.daemon.registry.base", &daemons));
    }
    variables.set(JAVA_OPTIONS, properties.join(" "));
    // The first toolchain on PATH is set last, so that it wins.
    for toolchain in toolchains.iter().rev() {
        for (name, root) in &toolchain.variables {
            variables.set(name, root);
        }
    }
    variables
}

/// One option for `JDK_JAVA_OPTIONS` or `JAVA_TOOL_OPTIONS`, quoted as Java reads those variables.
pub fn java_property(name: &str, path: &Path) -> String {
    let value = text(path).replace('"', r#""'"'""#);
    format!("\"-D{name}={value}\"")
}

/// The variables that the profile and the launcher set, and `--env` may not.
fn fixed(inputs: Inputs, toolchains: &[Toolchain]) -> Result<Variables, Refusal> {
    let Inputs {
        host,
        profile,
        layout,
        ..
    } = inputs;
    let workspace = &host.workspace.path;
    let mut variables = Variables::default();
    for (name, template) in &profile.env {
        variables.set(name.as_str(), template.expand(layout.folders(workspace)));
    }

    let mut path: Vec<String> = profile
        .path
        .iter()
        .map(|folder| text(layout.snapshot.join(folder)))
        .collect();
    for toolchain in toolchains {
        if let Some((entry, _)) = &toolchain.on_path {
            path.push(entry.clone());
        }
    }
    variables.set("PATH", join_paths(&path, "the state folder")?);
    variables.set("ACPACK_ROOT", &layout.snapshot);
    variables.set("HOME", &layout.home);
    variables.set("TMPDIR", &layout.tmp);
    variables.set("XDG_RUNTIME_DIR", &layout.runtime);
    variables.set("PWD", workspace);
    for (name, folder) in XDG_FOLDERS {
        variables.set(name, layout.home.join(folder));
    }
    if let Some(cache) = &layout.cache {
        variables.set("XDG_CACHE_HOME", cache);
    }
    if let Some(folder) = host.paths_of(Origin::AgentHome).next() {
        variables.set("AGENT_HOME", folder);
    }
    if let Some(sentinel) = &profile.sentinel {
        variables.set(sentinel.variable.as_str(), &layout.sentinels);
    }

    let skills: Vec<String> = host.paths_of(Origin::Skill).map(text).collect();
    if let Some(variable) = &profile.skills {
        variables.set(variable.as_str(), join_paths(&skills, "--skill")?);
    } else if !skills.is_empty() && !profile.takes_skills() {
        return Err(Code::GrantRefused.because("this pack's profile takes no skills; drop --skill"));
    }
    Ok(variables)
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

/// Joins paths with `:`, which none of them may hold.
fn join_paths(paths: &[String], what: &str) -> Result<String, Refusal> {
    match paths.iter().find(|path| path.contains(':')) {
        Some(path) => {
            Err(Code::GrantRefused
                .because(format_args!("{what} must have no ':' in its path: {path}")))
        }
        None => Ok(paths.join(":")),
    }
}

pub(super) fn parse(assignment: &str) -> Result<(Variable, &str), Refusal> {
    let Some((name, value)) = assignment.split_once('=') else {
        return Err(Code::EnvRefused.because("--env takes NAME=VALUE"));
    };
    match name.trim().parse() {
        Ok(name) => Ok((name, value)),
        Err(rule) => Err(Code::EnvRefused.because(format_args!("--env: {rule}"))),
    }
}

fn why_refused(
    inputs: Inputs,
    name: &Variable,
    value: &str,
    fixed: &Variables,
) -> Option<&'static str> {
    if inputs.profile.credentials.contains_key(name) {
        return Some(IS_A_CREDENTIAL);
    }
    if looks_like_token(name.as_str(), value) {
        return Some(
            "its value looks like a token, which the agent could read and pass on; \
             declare it with --credential NAME=HOST, and pass it with --bind NAME",
        );
    }
    if let Some(files) = inputs.agent_files
        && changes_agent(name.as_str(), value, inputs.profile, files)
    {
        return Some("it would load code from outside the pack into the agent; leave it out");
    }
    if inputs.profile.env.contains_key(name) {
        return Some(
            "the pack's profile sets it, and the pack's address covers the profile; \
             to change it, edit profile.env in the manifest, then run pack lock and pack build",
        );
    }
    if fixed.0.contains_key(name.as_str())
        || name.as_str() == "AGENT_HOME"
        || is_proxy_variable(name.as_str())
    {
        return Some("the launcher sets it; leave it out");
    }
    None
}

fn is_proxy_variable(name: &str) -> bool {
    let any_address = SocketAddr::from((Ipv4Addr::LOCALHOST, 1));
    let variables = proxy_environment(any_address, Path::new(""));
    variables
        .iter()
        .any(|(own, _)| own.eq_ignore_ascii_case(name))
}
