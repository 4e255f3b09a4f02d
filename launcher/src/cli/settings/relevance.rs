//! One file serves every command, provider and machine, so a launch leaves out the settings that cannot concern it.

use std::{env, io, path::Path};

use acpack_format::Profile;

use super::setting::Setting;
use crate::policy::{Program, Source};

pub struct Launch<'a> {
    pub program: &'a Program,
    pub profile: &'a Profile,
    pub has_credentials_fd: bool,
}

impl Launch<'_> {
    /// Why this launch has no use for `setting`, which is one of `all`. A flag is never left out.
    pub fn why_unused(&self, setting: &Setting, all: &[Setting]) -> Option<&'static str> {
        if setting.source == Source::Flag {
            return None;
        }
        if setting.is_optional && is_missing(Path::new(setting.text())) {
            return Some("it is optional, and does not exist");
        }
        match setting.option.as_str() {
            "ask" if *self.program != Program::Agent => Some("there is no ACP client to ask"),
            "skill" if !setting.is_specific && !self.profile.takes_skills() => {
                Some("this provider takes no skills")
            }
            "instructions" if !setting.is_specific && self.profile.instructions.is_none() => {
                Some("this provider takes no instructions")
            }
            "snapshot" if all.iter().any(is_unconfined) => {
                Some("an unconfined launch always has a private snapshot")
            }
            "bind" => self.why_unbound(setting, all),
            _ => None,
        }
    }

    fn why_unbound(&self, setting: &Setting, all: &[Setting]) -> Option<&'static str> {
        let name = setting.text().trim();
        let is_profiles = self
            .profile
            .credentials
            .keys()
            .any(|own| own.as_str() == name);
        let is_extra = all
            .iter()
            .any(|other| other.option == "credential" && other.name() == name);
        if !is_profiles && !is_extra {
            // Anything else may be a secret in the wrong place. Binding refuses it without showing it.
            let is_a_name = name
                .bytes()
                .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
            return (is_a_name && !setting.is_specific)
                .then_some("this provider does not take that credential");
        }
        // An agent that is left with none of its keys is refused later. Nothing else would miss an extra credential.
        let may_be_absent = is_profiles || self.has_credentials_fd;
        let is_absent = env::var_os(name).is_none_or(|value| value.is_empty());
        (may_be_absent && is_absent).then_some("the launcher's environment does not have it")
    }
}

fn is_unconfined(setting: &Setting) -> bool {
    setting.option == "isolation" && setting.text().eq_ignore_ascii_case("none")
}

fn is_missing(path: &Path) -> bool {
    path.metadata().is_err_and(|cause| {
        matches!(
            cause.kind(),
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
        )
    })
}
