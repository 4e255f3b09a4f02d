//! Credentials of a vendor that gives each customer a host. Anybody can be a customer, so the wildcard in such a
//! credential's hosts must stand only for the caller's own.

use std::borrow::Cow;

use acpack_format::{Profile, host::normal_host, profile::Variable};

use super::environment;
use crate::refusal::{Code, Refusal};

/// `profile`, with the hosts of each `bound` credential narrowed to the subdomain that `--env` gives for it.
pub fn with_own_subdomains<'a>(
    profile: &'a Profile,
    bound: &[Variable],
    env: &[String],
) -> Result<Cow<'a, Profile>, Refusal> {
    let mut narrowed = Cow::Borrowed(profile);
    for (name, credential) in &profile.credentials {
        let Some(variable) = &credential.subdomain else {
            continue;
        };
        if !bound.contains(name) {
            continue;
        }
        let label = last_value(variable, env)?;
        let mut credential = credential.clone();
        for scope in &mut credential.hosts {
            let pattern = &mut scope.host;
            if !pattern.wildcard {
                continue;
            }
            let domain = &pattern.host;
            let own = normal_host(&format!("{label}.{domain}"));
            match own {
                Ok(own) if !label.contains('.') => pattern.host = own,
                _ => {
                    return Err(Code::EnvRefused.because(format_args!(
                        "{name} goes only to your own host NAME.{domain}; \
                         give that NAME alone with --env {variable}=NAME"
                    )));
                }
            }
            pattern.wildcard = false;
        }
        let credentials = &mut narrowed.to_mut().credentials;
        credentials.insert(name.clone(), credential);
    }
    Ok(narrowed)
}

/// The value that the agent finds in `variable`. It is empty if `--env` does not set it.
fn last_value<'a>(variable: &Variable, env: &'a [String]) -> Result<&'a str, Refusal> {
    let mut last = "";
    for assignment in env {
        let (name, value) = environment::parse(assignment)?;
        if name == *variable {
            last = value;
        }
    }
    Ok(last)
}
