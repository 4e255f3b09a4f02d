//! The credentials that a launch may bind: the profile's, and those of `--credential`.

use std::collections::{BTreeMap, BTreeSet};

use acpack_format::{
    Profile,
    host::Scope,
    profile::{Credential, Variable},
};

use crate::refusal::{Code, Refusal};

/// The public beginnings of common tokens. Some programs tell a token's kind by them.
#[rustfmt::skip]
pub const COMMON_PREFIXES: [&str; 12] = [
    "github_pat_", "ghp_", "gho_", "ghs_", "ghu_", "glpat-", "npm_", "pypi-", "hf_", "sk-", "xoxb-", "xoxp-",
];

#[derive(Debug, Clone)]
pub struct Declarations {
    pub all: BTreeMap<Variable, Credential>,
    /// Those that `--credential` declares. None of them is the agent's own key.
    pub added: BTreeSet<Variable>,
    /// Whether the agent uses only one of its own.
    pub one_credential: bool,
}

impl Declarations {
    /// `options` are the values of `--credential`. The scopes of those with the same name add up.
    pub fn new(profile: &Profile, options: &[String]) -> Result<Self, Refusal> {
        let mut all = profile.credentials.clone();
        let mut added = BTreeSet::new();
        for option in options {
            let (name, scopes) = parse(option)?;
            if profile.credentials.contains_key(&name) {
                return Err(Code::CredentialInvalid.because(format_args!(
                    "--credential {name}: the profile declares that name; bind it, or choose another"
                )));
            }
            added.insert(name.clone());
            let credential = all.entry(name).or_insert_with(|| Credential {
                header: "authorization".into(),
                hosts: Vec::new(),
                prefixes: COMMON_PREFIXES.map(String::from).into(),
                other_headers: Vec::new(),
                subdomain: None,
                exchanges: Vec::new(),
            });
            for scope in scopes {
                if !credential.hosts.contains(&scope) {
                    credential.hosts.push(scope);
                }
            }
        }
        Ok(Self {
            all,
            added,
            one_credential: profile.one_credential,
        })
    }
}

/// No refusal repeats the option, since `--credential NAME=$TOKEN` is an easy slip.
fn parse(option: &str) -> Result<(Variable, Vec<Scope>), Refusal> {
    let refuse = |problem: &str| {
        Code::CredentialInvalid.because(format_args!(
            "--credential {problem}. Write NAME=[METHOD ]HOST[:PORT][/PATH][,…], as in \
             'TOKEN=git.example.com,GET api.example.com/v1/', and give the value with --bind or --credentials-fd"
        ))
    };
    let Some((name, list)) = option.split_once('=') else {
        return Err(refuse("has no '='"));
    };
    let Ok(name) = name.trim().parse::<Variable>() else {
        return Err(refuse("does not start with a variable's name"));
    };
    let mut scopes = Vec::new();
    for (index, text) in list.split(',').enumerate() {
        let subject = format!("{name}: scope {}", index + 1);
        let Ok(scope) = text.parse::<Scope>() else {
            return Err(refuse(&format!(
                "{subject} is not a host with a plain path and no scheme, or has an unknown method"
            )));
        };
        if !scope.host.host.contains(['.', ':']) && scope.host.port.is_none() {
            return Err(refuse(&format!(
                "{subject} may be a value, since it has neither a dot nor a port"
            )));
        }
        scopes.push(scope);
    }
    Ok((name, scopes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declare(options: &[&str]) -> Result<Declarations, Refusal> {
        let key = serde_json::json!({"header": "x-key", "hosts": ["a.test"]});
        let profile = serde_json::json!({"command": "agent", "credentials": {"KEY": key}});
        let options: Vec<_> = options.iter().map(|&option| option.to_owned()).collect();
        Declarations::new(&serde_json::from_value(profile).unwrap(), &options)
    }

    #[test]
    fn scopes_add_up_however_they_are_spaced() {
        let declared =
            declare(&[" T = B.test , head  get c.test/v1/", "T=b.test,git:443"]).unwrap();
        let scopes = &declared.all[&"T".parse().unwrap()].hosts;
        let scopes: Vec<_> = scopes.iter().map(Scope::to_string).collect();
        assert_eq!(scopes, ["b.test", "GET HEAD c.test/v1/", "git:443"]);
    }

    #[test]
    fn a_mistake_is_refused_without_repeating_what_may_be_a_value() {
        for option in [
            "hunter2",
            "T=",
            "T=ghp_hunter2",
            "T=hunter2+/==",
            "T=https://hunter2.test",
            "T=hunter2 b.test",
            "hunter2-=b.test",
            "KEY=hunter2.test",
        ] {
            let message = declare(&[option]).unwrap_err().message;
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
