//! The agent's environment, built from nothing.

use std::{collections::BTreeMap, path::Path};

use acpack_format::profile::Variable;

use super::{Origin, Request, XDG_FOLDERS, toolchains::Toolchain};
use crate::{
    egress,
    refusal::{Code, Refusal},
    wildcard,
};

/// Variables that make a loader or a runtime run code, or trust a certificate, from outside the pack.
/// A final `*` matches any ending.
#[rustfmt::skip]
const INJECTING: &[&str] = &[
    "LD_*", "DYLD_*", "GCONV_PATH", "GLIBC_TUNABLES", "LOCPATH", "NLSPATH", "HOSTALIASES", "OPENSSL_*",
    "NODE_OPTIONS", "NODE_PATH", "NODE_COMPILE_CACHE", "NODE_REPL_EXTERNAL_MODULE", "NODE_TLS_REJECT_UNAUTHORIZED",
    "NPM_CONFIG_NODE_OPTIONS", "BUN_OPTIONS", "BUN_BE_BUN", "BUN_INSPECT*", "ELECTRON_RUN_AS_NODE",
    "PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONUSERBASE", "PYTHONINSPECT", "PYTHONBREAKPOINT",
    "PERL5OPT", "PERL5LIB", "PERLLIB", "PERL5DB", "RUBYOPT", "RUBYLIB", "LUA_INIT*", "DOTNET_STARTUP_HOOKS",
    "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS",
    "BASH_ENV", "ENV", "BASH_FUNC_*", "SHELLOPTS", "BASHOPTS", "PS4", "PROMPT_COMMAND", "IFS", "ZDOTDIR",
];

pub fn plan(
    request: &Request,
    toolchains: &[Toolchain],
) -> Result<BTreeMap<String, String>, Refusal> {
    let mut owned = owned(request, toolchains)?;
    let mut environment = defaults(request, toolchains);
    for assignment in &request.variables {
        let (name, value) = parse(assignment)?;
        check(request, &name, &owned)
            .map_err(|why| Code::EnvRefused.because(format_args!("--env {name}: {why}")))?;
        environment.insert(name.to_string(), value.into());
    }
    environment.append(&mut owned);
    Ok(environment)
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

/// What `--env` may replace.
fn defaults(request: &Request, toolchains: &[Toolchain]) -> BTreeMap<String, String> {
    // The system's git configuration may hold credentials, so it is not granted, and git must not ask for it.
    let mut fixed = vec![
        ("LANG", "C.UTF-8"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_ATTR_NOSYSTEM", "1"),
    ];
    if request.is_root {
        // tar takes root for able to give files away, which without capabilities it is not.
        fixed.push(("TAR_OPTIONS", "--no-same-owner"));
    }
    let mut defaults: Vec<(&str, String)> = fixed
        .into_iter()
        .map(|(name, value)| (name, value.into()))
        .collect();
    // tmux and Java look at neither TMPDIR nor HOME.
    let (tmp, home) = (text(&request.layout.tmp), text(&request.layout.home));
    let property = |name, path: &str| format!("\"-D{name}={}\"", path.replace('"', r#""'"'""#));
    defaults.push((
        "JDK_JAVA_OPTIONS",
        [
            property("java.io.tmpdir", &tmp),
            property("user.home", &home),
        ]
        .join(" "),
    ));
    defaults.push(("TMUX_TMPDIR", tmp));
    // The first toolchain on PATH wins.
    let roots = toolchains
        .iter()
        .rev()
        .flat_map(|toolchain| &toolchain.variables);
    defaults.extend(roots.map(|(name, root)| (*name, text(root))));
    defaults
        .into_iter()
        .map(|(name, value)| (name.into(), value))
        .collect()
}

/// What the launcher and the profile set.
fn owned(request: &Request, toolchains: &[Toolchain]) -> Result<BTreeMap<String, String>, Refusal> {
    let (layout, profile, workspace) = (&request.layout, request.profile, &request.workspace.path);
    let pack_folders = profile
        .path
        .iter()
        .map(|folder| text(layout.snapshot.join(folder)));
    let path = pack_folders.chain(toolchains.iter().map(|toolchain| toolchain.entry.clone()));
    let mut owned = vec![
        ("PATH", list(path, "the state folder")?),
        ("ACPACK_ROOT", text(&layout.snapshot)),
        ("HOME", text(&layout.home)),
        ("TMPDIR", text(&layout.tmp)),
        ("XDG_RUNTIME_DIR", text(&layout.runtime)),
        ("PWD", text(workspace)),
    ];
    owned.extend(XDG_FOLDERS.map(|(name, folder)| (name, text(layout.home.join(folder)))));
    owned.extend(
        request
            .paths_of(Origin::AgentHome)
            .map(|folder| ("AGENT_HOME", text(folder))),
    );
    owned.extend(
        profile
            .sentinel
            .iter()
            .map(|sentinel| (sentinel.variable.as_str(), text(&layout.sentinels))),
    );
    match (
        &profile.skills,
        list(request.paths_of(Origin::Skill).map(text), "--skill")?,
    ) {
        (Some(variable), skills) => owned.push((variable.as_str(), skills)),
        (None, skills) if skills.is_empty() => {}
        (None, _) => {
            return Err(
                Code::GrantRefused.because("this pack's profile takes no skills; drop --skill")
            );
        }
    }
    let from_profile = profile
        .env
        .iter()
        .map(|(name, value)| (name.as_str(), text(value.expand(layout.folders(workspace)))));
    Ok(from_profile
        .chain(owned)
        .map(|(name, value)| (name.into(), value))
        .collect())
}

/// Joins paths with `:`, which none may hold.
fn list(paths: impl Iterator<Item = String>, what: &str) -> Result<String, Refusal> {
    let paths: Vec<String> = paths.collect();
    match paths.iter().find(|path| path.contains(':')) {
        Some(path) => {
            Err(Code::GrantRefused
                .because(format_args!("{what} must have no ':' in its path: {path}")))
        }
        None => Ok(paths.join(":")),
    }
}

fn parse(assignment: &str) -> Result<(Variable, &str), Refusal> {
    let (name, value) = assignment
        .split_once('=')
        .ok_or_else(|| Code::EnvRefused.because("--env takes NAME=VALUE"))?;
    Ok((
        name.trim()
            .parse()
            .map_err(|rule| Code::EnvRefused.because(format_args!("--env: {rule}")))?,
        value,
    ))
}

fn check(
    request: &Request,
    name: &Variable,
    owned: &BTreeMap<String, String>,
) -> Result<(), &'static str> {
    let upper = name.as_str().to_ascii_uppercase();
    let proxys = egress::environment(([127, 0, 0, 1], 1).into(), Path::new(""));
    if request.profile.credentials.contains_key(name) {
        Err("this is a credential; pass it with --bind or --credentials-fd")
    } else if INJECTING
        .iter()
        .any(|pattern| wildcard::matches(pattern, &upper))
    {
        Err("it would load code from outside the pack; leave it out")
    } else if request.profile.env.contains_key(name) {
        Err(
            "the pack's profile sets it, and the pack's address covers the profile; \
             to change it, edit profile.env in the manifest, then run pack lock and pack build",
        )
    } else if owned.contains_key(name.as_str())
        || name.as_str() == "AGENT_HOME"
        || proxys
            .iter()
            .any(|(own, _)| own.eq_ignore_ascii_case(&upper))
    {
        Err("the launcher sets it; leave it out")
    } else {
        Ok(())
    }
}
