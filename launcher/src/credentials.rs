//! Binding credentials: the caller's real values, and the placeholders that the agent holds instead.
//!
//! No refusal here repeats anything that could be a value.

use std::{
    collections::BTreeMap,
    env,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    time::Duration,
};

use acpack_format::{Profile, profile::Variable};
use serde::Deserialize;
use serde_json::{Value, error::Category};

use crate::{
    refusal::{Code, OrRefuse, Refusal},
    secret::Secret,
    sys::blocking::BlockingFd,
};

const MAX_OBJECT_BYTES: u64 = 1 << 20;
const MAX_SILENCE: Duration = Duration::from_secs(30);

/// A credential that the caller bound.
pub struct Bound {
    pub name: Variable,
    /// What the agent finds in the variable. It is new at each launch and opens nothing outside it.
    pub placeholder: String,
    secret: Secret,
    /// How many of the value's first bytes are the public prefix.
    public_bytes: usize,
}

impl Bound {
    pub fn new(profile: &Profile, name: &Variable, value: &str) -> Result<Self, Refusal> {
        let secret = Secret::new(name.as_str(), value)?;
        let prefix = public_prefix(&profile.credentials[name].prefixes, &secret);
        let mut random = [0; 20];
        getrandom::getrandom(&mut random).or_refuse(Code::Internal, "get random bytes")?;
        let placeholder = format!("{prefix}acpack{}", const_hex::encode(random));
        Ok(Self {
            name: name.clone(),
            placeholder,
            secret,
            public_bytes: prefix.len(),
        })
    }

    pub(crate) fn secret(&self) -> &Secret {
        &self.secret
    }

    pub(crate) fn public_bytes(&self) -> usize {
        self.public_bytes
    }
}

/// The longest of `prefixes` that the secret starts with and is longer than. It is empty if there is none.
fn public_prefix<'a>(prefixes: &'a [String], secret: &Secret) -> &'a str {
    let value = secret.expose();
    prefixes
        .iter()
        .map(String::as_str)
        .filter(|prefix| value.starts_with(prefix) && value.len() > prefix.len())
        .max_by_key(|prefix| prefix.len())
        .unwrap_or_default()
}

/// Binds the variables named with `--bind` and the members of the object on `--credentials-fd`, sorted by name.
///
/// If `required`, a profile that declares credentials needs at least one of them.
pub fn bind(
    profile: &Profile,
    from_environment: &[String],
    from_descriptor: Option<File>,
    required: bool,
) -> Result<Vec<Bound>, Refusal> {
    let mut bound = BTreeMap::new();
    for name in from_environment {
        let name = declared(profile, name, "--bind")?;
        let Some(value) = env::var_os(name.as_str()) else {
            let cause =
                format!("--bind {name}: the launcher's environment has no {name}; export it first");
            return Err(Code::CredentialMissing.because(cause));
        };
        bound.insert(name, Bound::new(profile, name, &value.to_string_lossy())?);
    }
    let object = match from_descriptor {
        Some(descriptor) => read_object(descriptor)?,
        None => BTreeMap::new(),
    };
    for (name, value) in object {
        let name = declared(profile, &name, "--credentials-fd")?;
        let Value::String(value) = value else {
            return Err(Code::CredentialInvalid
                .because(format_args!("--credentials-fd: {name} must be a string")));
        };
        let credential = Bound::new(profile, name, &value)?;
        if bound.insert(name, credential).is_some() {
            let cause = format!("{name} is given by both --bind and --credentials-fd; keep one");
            return Err(Code::CredentialInvalid.because(cause));
        }
    }
    if required
        && bound.is_empty()
        && let Some(first) = profile.credentials.keys().next()
    {
        return Err(Code::CredentialMissing.because(format_args!(
            "this agent needs {}; export it and pass --bind {first}, or use --credentials-fd",
            declared_names(profile)
        )));
    }
    Ok(bound.into_values().collect())
}

/// The profile's credential that `text` names. `flag` is the option that `text` came from.
fn declared<'a>(profile: &'a Profile, text: &str, flag: &str) -> Result<&'a Variable, Refusal> {
    let text = text.trim();
    if let Some(name) = profile
        .credentials
        .keys()
        .find(|name| name.as_str() == text)
    {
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
    let names = declared_names(profile);
    Err(Code::CredentialUndeclared.because(format_args!(
        "{flag} {cause}; this agent takes {names}. \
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

fn declared_names(profile: &Profile) -> String {
    let names: Vec<_> = profile.credentials.keys().map(Variable::as_str).collect();
    if names.is_empty() {
        "no credential".to_owned()
    } else {
        names.join(" or ")
    }
}

/// Reads the JSON object on `descriptor`. It stops at the closing brace,
/// since the caller may leave its end of a pipe open.
fn read_object(descriptor: File) -> Result<BTreeMap<String, Value>, Refusal> {
    let unreadable = |cause: io::Error| {
        Code::DescriptorInvalid.because(format!("cannot read --credentials-fd: {cause}"))
    };
    let mut reader = BufReader::new(TimeoutReader(BlockingFd(descriptor)).take(MAX_OBJECT_BYTES));
    let byte_order_mark = "\u{feff}".as_bytes();
    if reader
        .fill_buf()
        .map_err(unreadable)?
        .starts_with(byte_order_mark)
    {
        reader.consume(byte_order_mark.len());
    }
    // The parser's own message is left out, since it quotes what it found, which may be a value.
    BTreeMap::deserialize(&mut serde_json::Deserializer::from_reader(reader)).map_err(|error| {
        let fault = match error.classify() {
            Category::Io => return unreadable(error.into()),
            Category::Eof => "it ends early or is over 1 MiB".to_owned(),
            Category::Syntax | Category::Data => {
                format!("see line {}, column {}", error.line(), error.column())
            }
        };
        let form = r#"a JSON object such as {"NAME": "value"}"#;
        Code::CredentialInvalid.because(format_args!("--credentials-fd must carry {form}: {fault}"))
    })
}

/// A reader that gives up on a writer that stays silent.
struct TimeoutReader(BlockingFd<File>);

impl Read for TimeoutReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.stays_silent_for(MAX_SILENCE) {
            let seconds = MAX_SILENCE.as_secs();
            return Err(io::Error::other(format!(
                "nothing came for {seconds} s; write the whole object"
            )));
        }
        self.0.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::{io::Write, os::fd::OwnedFd};

    use super::*;

    fn profile() -> Profile {
        let key = serde_json::json!({"header": "authorization", "hosts": ["a.test"], "prefixes": ["sk-", "sk-or-"]});
        serde_json::from_value(
            serde_json::json!({"command": "agent", "credentials": {"MODEL_KEY": key}}),
        )
        .unwrap()
    }

    fn from_open_pipe(text: &str) -> Result<Vec<Bound>, Refusal> {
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
        .map(|text| from_open_pipe(text).unwrap().remove(0));
        assert_eq!(
            (first.secret.expose(), second.secret.expose()),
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
        assert!(bind(&profile(), &[], None, false).unwrap().is_empty());
    }
}
