//! Binding credentials at the start of a launch, and replacing their values while it runs.

use std::{collections::BTreeMap, env, ffi::OsString, fs::File, sync::Arc, thread};

use acpack_format::profile::Variable;
use serde_json::Value;

use super::{
    bound::Bound,
    descriptor::{Descriptor, Object},
};
use crate::{
    notice::{Notice, Notify},
    policy::network::Declarations,
    refusal::{Code, OrRefuse, Refusal},
    secret::Secret,
};

/// The credentials of one launch.
pub struct Credentials {
    /// Sorted by name.
    pub bound: Vec<Arc<Bound>>,
    descriptor: Option<Descriptor>,
}

impl Credentials {
    pub fn names(&self) -> Vec<Variable> {
        self.bound.iter().map(|bound| bound.name.clone()).collect()
    }

    /// The variables that the agent finds in place of the credentials.
    pub fn placeholders(&self) -> Vec<(String, OsString)> {
        self.bound
            .iter()
            .map(|bound| (bound.name.to_string(), bound.placeholder.clone().into()))
            .collect()
    }

    /// From now on, each further object on `--credentials-fd` replaces the values that it names.
    pub fn follow_replacements(self, notify: Notify) -> Result<(), Refusal> {
        let Some(mut descriptor) = self.descriptor else {
            return Ok(());
        };
        let follow = move || {
            while let Some(object) = descriptor.next_object() {
                let notice = match object.and_then(|object| replace(&self.bound, &object)) {
                    Ok(credentials) => Notice::CredentialsReplaced { credentials },
                    Err(refusal) => Notice::ReplacementRefused {
                        reason: refusal.message,
                    },
                };
                notify(notice);
            }
        };
        thread::Builder::new()
            .spawn(follow)
            .or_refuse(Code::Internal, "start a thread")?;
        Ok(())
    }
}

/// Binds the variables named with `--bind` and the members of the first object on `--credentials-fd`.
///
/// If `required`, a profile that declares credentials needs at least one of them, and no more if the agent uses only one.
pub fn bind(
    declarations: &Declarations,
    from_environment: &[String],
    from_descriptor: Option<File>,
    required: bool,
) -> Result<Credentials, Refusal> {
    let new_bound = |name: &Variable, value: &str| {
        Bound::new(name, value, &declarations.all[name].prefixes).map(Arc::new)
    };
    let mut bound = BTreeMap::new();
    for name in from_environment {
        let name = declared(declarations, name, "--bind")?;
        let Some(value) = env::var_os(name.as_str()) else {
            let cause =
                format!("--bind {name}: the launcher's environment has no {name}; export it first");
            return Err(Code::CredentialMissing.because(cause));
        };
        bound.insert(name, new_bound(name, &value.to_string_lossy())?);
    }
    let (descriptor, object) = match from_descriptor {
        Some(file) => {
            let (descriptor, object) = Descriptor::open(file)?;
            (Some(descriptor), object)
        }
        None => (None, Object::new()),
    };
    for (name, value) in object {
        let name = declared(declarations, &name, "--credentials-fd")?;
        let credential = new_bound(name, text_of(name, &value)?)?;
        if bound.insert(name, credential).is_some() {
            let cause = format!("{name} is given by both --bind and --credentials-fd; keep one");
            return Err(Code::CredentialInvalid.because(cause));
        }
    }

    let credentials = Credentials {
        bound: bound.into_values().collect(),
        descriptor,
    };
    if required {
        check_own_keys(declarations, &credentials.names())?;
    }
    Ok(credentials)
}

/// Refuses a launch that leaves the agent with none of its keys, or with a key that it would ignore.
fn check_own_keys(declarations: &Declarations, bound: &[Variable]) -> Result<(), Refusal> {
    let is_own = |name: &&Variable| !declarations.added.contains(name);
    let own: Vec<_> = declarations.all.keys().filter(is_own).collect();
    let given: Vec<_> = bound.iter().filter(is_own).collect();
    if given.is_empty()
        && let Some(first) = own.first()
    {
        return Err(Code::CredentialMissing.because(format_args!(
            "this agent needs {}; export it and pass --bind {first}, or use --credentials-fd",
            alternatives(own.iter().copied())
        )));
    }
    if declarations.one_credential && given.len() > 1 {
        return Err(Code::CredentialInvalid.because(format_args!(
            "this agent uses one credential, and would ignore the others; bind only one: {}. \
             --unset bind drops those that the settings file binds",
            alternatives(given.into_iter())
        )));
    }
    Ok(())
}

/// Replaces all the values that `object` names, or none of them. Gives their names.
fn replace(bound: &[Arc<Bound>], object: &Object) -> Result<Vec<Variable>, Refusal> {
    let mut replacements = Vec::new();
    for (name, value) in object {
        let Some(credential) = bound
            .iter()
            .find(|bound| bound.name.as_str() == name.trim())
        else {
            return Err(Code::CredentialUndeclared.because(format_args!(
                "--credentials-fd can replace only what was bound at the start, which is {}",
                alternatives(bound.iter().map(|bound| &bound.name))
            )));
        };
        let name = &credential.name;
        let secret = Secret::new(name.as_str(), text_of(name, value)?)?;
        replacements.push((credential, secret));
    }
    let mut names = Vec::new();
    for (credential, secret) in replacements {
        credential.replace(secret);
        names.push(credential.name.clone());
    }
    Ok(names)
}

fn text_of<'a>(name: &Variable, value: &'a Value) -> Result<&'a str, Refusal> {
    value.as_str().ok_or_else(|| {
        Code::CredentialInvalid.because(format_args!("--credentials-fd: {name} must be a string"))
    })
}

/// The declared credential that `text` names. `flag` is the option that `text` came from.
fn declared<'a>(
    declarations: &'a Declarations,
    text: &str,
    flag: &str,
) -> Result<&'a Variable, Refusal> {
    let text = text.trim();
    if let Some(name) = declarations.all.keys().find(|name| name.as_str() == text) {
        return Ok(name);
    }
    let cause = if text.contains('=') {
        "takes a name, never NAME=VALUE: export the value".to_owned()
    } else if is_surely_a_name(text) {
        format!("names {text}, which the profile does not declare")
    } else {
        "names something that the profile does not declare (not shown, since it may be a value)"
            .to_owned()
    };
    let names = alternatives(declarations.all.keys());
    Err(Code::CredentialUndeclared.because(format_args!(
        "{flag} {cause}; this agent takes {names}. --credential NAME=HOST declares one more. \
         An edit to its manifest counts after pack lock and pack build"
    )))
}

/// Whether `text` is safe to show. `--bind $TOKEN` is an easy slip, and many tokens are valid variable names.
fn is_surely_a_name(text: &str) -> bool {
    let is_word = |word: &str| {
        (1..=12).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase())
    };
    text.len() <= 64 && text.split('_').all(is_word)
}

fn alternatives<'a>(names: impl Iterator<Item = &'a Variable>) -> String {
    let names: Vec<_> = names.map(Variable::as_str).collect();
    if names.is_empty() {
        "no credential".to_owned()
    } else {
        names.join(" or ")
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{self, Write},
        os::fd::OwnedFd,
    };

    use super::*;

    fn profile() -> Declarations {
        let key = serde_json::json!({"header": "authorization", "hosts": ["a.test"], "prefixes": ["sk-", "sk-or-"]});
        let profile = serde_json::json!({"command": "agent", "credentials": {"MODEL_KEY": key}});
        let profile = serde_json::from_value(profile).unwrap();
        Declarations::new(&profile, &["TOKEN=b.test".into()]).unwrap()
    }

    fn from_open_pipe(text: &str) -> Result<Credentials, Refusal> {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(text.as_bytes()).unwrap();
        bind(&profile(), &[], Some(OwnedFd::from(reader).into()), true)
    }

    #[test]
    fn placeholders_are_new_each_time_and_keep_the_longest_prefix() {
        let [first, second] = [
            "{\"MODEL_KEY\":\"sk-or-hunter2\"}",
            "\u{feff} {\r\n\"MODEL_KEY\": \"sk-or-hunter2\\n\"}",
        ]
        .map(|text| from_open_pipe(text).unwrap().bound.remove(0));
        assert_eq!(
            (
                first.current().secret().expose(),
                second.current().secret().expose()
            ),
            ("sk-or-hunter2", "sk-or-hunter2")
        );
        assert!(first.placeholder.starts_with("sk-or-") && !first.placeholder.contains("hunter2"));
        assert_ne!(first.placeholder, second.placeholder);
    }

    #[test]
    fn no_refusal_repeats_a_value() {
        let objects = [
            r#""hunter2""#,
            "hunter2",
            r#"{"hunter2":"x"}"#,
            r#"{"MODEL_KEY":["hunter2"]}"#,
        ];
        let by_flag = ["MODEL_KEY=hunter2", "ghp_hunter2"]
            .map(|name| bind(&profile(), &[name.into()], None, true));
        for result in objects.map(from_open_pipe).into_iter().chain(by_flag) {
            let message = result.err().unwrap().message;
            assert!(!message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn only_run_needs_a_credential() {
        assert_eq!(
            bind(&profile(), &[], None, true).err().unwrap().code,
            Code::CredentialMissing
        );
        assert!(bind(&profile(), &[], None, false).unwrap().bound.is_empty());
    }

    #[test]
    fn an_added_credential_is_not_the_agents_key() {
        let refusal = from_open_pipe(r#"{"TOKEN": "t"}"#).err().unwrap();
        assert!(refusal.message.contains("needs MODEL_KEY;"), "{refusal}");
    }
}
