//! Which of the caller's variables would change the pack's own code, or hand the agent a secret.

use acpack_format::{Closure, Profile};

use super::network::COMMON_PREFIXES;
use crate::wildcard;

/// A program smaller than this may be a script, or a stub that starts any interpreter.
const SMALL_PROGRAM: u64 = 1 << 20;

/// Variables that make a program run other code or trust another certificate. A final `*` matches any ending.
struct Runtime {
    variables: &'static [&'static str],
    /// The names of the files by which a pack is seen to have this runtime. With none, any pack may have it built in.
    files: &'static [&'static str],
}

#[rustfmt::skip]
const RUNTIMES: &[Runtime] = &[
    Runtime { files: &[], variables: &[
        "LD_*", "DYLD_*", "GCONV_PATH", "GLIBC_TUNABLES", "LOCPATH", "NLSPATH", "HOSTALIASES", "OPENSSL_*",
        "NODE_OPTIONS", "NODE_PATH", "NODE_COMPILE_CACHE", "NODE_REPL_EXTERNAL_MODULE", "NODE_TLS_REJECT_UNAUTHORIZED",
        "NPM_CONFIG_NODE_OPTIONS", "BUN_OPTIONS", "BUN_BE_BUN", "BUN_INSPECT*", "ELECTRON_RUN_AS_NODE",
        "BASH_ENV", "ENV", "BASH_FUNC_*", "SHELLOPTS", "BASHOPTS", "PS4", "PROMPT_COMMAND", "IFS", "ZDOTDIR",
        "DOTNET_STARTUP_HOOKS",
    ] },
    Runtime { files: &["python", "python3*", "libpython*"], variables: &[
        "PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONUSERBASE", "PYTHONINSPECT", "PYTHONBREAKPOINT",
    ] },
    Runtime { files: &["perl", "libperl*"], variables: &["PERL5OPT", "PERL5LIB", "PERLLIB", "PERL5DB"] },
    Runtime { files: &["ruby", "libruby*"], variables: &["RUBYOPT", "RUBYLIB"] },
    Runtime { files: &["lua", "luajit*", "liblua*"], variables: &["LUA_INIT*"] },
    Runtime { files: &["java", "libjvm*"], variables: &["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] },
];

/// Options for `NODE_OPTIONS` that load nothing.
#[rustfmt::skip]
const HARMLESS_NODE_OPTIONS: &[&str] = &[
    "--max-old-space-size", "--max-old-space-size-percentage", "--max-semi-space-size", "--max-http-header-size",
    "--stack-trace-limit", "--enable-source-maps", "--dns-result-order", "--unhandled-rejections",
    "--no-warnings", "--no-deprecation", "--disable-warning", "--trace-warnings", "--trace-deprecation",
    "--trace-uncaught", "--experimental-vm-modules",
];

/// How the tokens of further well-known services begin.
const OTHER_PREFIXES: [&str; 3] = ["sk_live_", "AIza", "lin_api_"];
const TOKEN_NAME_ENDINGS: [&str; 2] = ["_TOKEN", "_API_KEY"];
const SHORTEST_TOKEN: usize = 24;

/// The runtime that would load other code because of this variable.
fn runtime_of(name: &str, value: &str) -> Option<&'static Runtime> {
    let name = name.trim().to_ascii_uppercase();
    if name == "NODE_OPTIONS" && value.split_whitespace().all(is_harmless_node_option) {
        return None;
    }
    RUNTIMES
        .iter()
        .find(|runtime| matches_any(runtime.variables, &name))
}

fn is_harmless_node_option(option: &str) -> bool {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    HARMLESS_NODE_OPTIONS.contains(&name.replace('_', "-").as_str()) && value.bytes().all(is_plain)
}

fn matches_any(patterns: &[&str], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| wildcard::matches(pattern, name))
}

/// Whether some value of the variable would make some program load other code.
pub fn can_load_code(name: &str) -> bool {
    runtime_of(name, "--require").is_some()
}

/// Whether any of these `NAME=VALUE` would make some program load other code.
pub fn any_loads_code(assignments: &[String]) -> bool {
    let mut variables = assignments.iter().filter_map(|text| text.split_once('='));
    variables.any(|(name, value)| runtime_of(name, value).is_some())
}

/// Whether the variable would make the agent of the pack with these `files` load other code.
pub fn changes_agent(name: &str, value: &str, profile: &Profile, files: &Closure) -> bool {
    let Some(runtime) = runtime_of(name, value) else {
        return false;
    };
    let is_native = profile.commands().into_iter().all(|command| {
        let command = files.resolve(command).unwrap_or_default();
        files
            .files()
            .any(|file| file.path.as_str() == command && file.size >= SMALL_PROGRAM)
    });
    let has_runtime = files.entries().iter().any(|entry| {
        let file_name = entry.path().as_str().rsplit('/').next();
        matches_any(runtime.files, file_name.unwrap_or_default())
    });
    runtime.files.is_empty() || !is_native || has_runtime
}

pub fn looks_like_token(name: &str, value: &str) -> bool {
    let is_token_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.=+".contains(&byte);
    let is_opaque = value.len() >= SHORTEST_TOKEN
        && value.bytes().all(is_token_byte)
        && value.bytes().any(|byte| byte.is_ascii_digit());
    let name = name.to_ascii_uppercase();
    let mut prefixes = COMMON_PREFIXES.iter().chain(&OTHER_PREFIXES);
    let has_prefix = prefixes.any(|start| value.starts_with(start));
    is_opaque && (has_prefix || TOKEN_NAME_ENDINGS.iter().any(|end| name.ends_with(end)))
}
