//! Putting one layer of settings over another. It touches nothing on the machine.

use super::{
    declared::{Declared, Kind, PRESET, UNSET},
    file::SettingsFile,
    setting::Setting,
};
use crate::{
    cli::presets,
    policy::{Source, SourcedRule},
    refusal::{Code, Refusal},
};

/// The options that take something from the agent. Only these override an earlier option that they conflict with, so
/// that no restriction is lifted unless the user names it.
const RESTRICTING: [&str; 2] = ["offline", "protect"];

#[derive(Default)]
pub struct Layers {
    /// The settings in force, the earliest first.
    pub settings: Vec<Setting>,
    /// The settings that a later one has overridden, and the tables that do not apply.
    pub unused: Vec<SourcedRule>,
}

impl Layers {
    pub fn add(&mut self, layer: Vec<Setting>) -> Result<(), Refusal> {
        let mut from_presets = Vec::new();
        let mut own = Vec::new();
        for setting in layer {
            match setting.option.as_str() {
                UNSET => self.unset(&setting)?,
                PRESET => from_presets.extend(expand_preset(&setting)?),
                _ => own.push(setting),
            }
        }
        for setting in from_presets.iter().chain(&own) {
            if RESTRICTING.contains(&setting.option.as_str()) {
                let conflicts = declared(setting)?.conflicts();
                self.remove(setting, |old| conflicts.contains(&old.option.as_str()));
            }
        }
        self.replace_and_append(from_presets)?;
        self.replace_and_append(own)?;
        self.refuse_conflicts()
    }

    fn unset(&mut self, unset: &Setting) -> Result<(), Refusal> {
        let name = Declared::named(unset.text())
            .map_err(|problem| Code::SettingsInvalid.because(format_args!("--unset: {problem}")))?
            .name();
        self.remove(unset, |old| {
            old.option == name || (name == PRESET && old.is_from_preset())
        });
        Ok(())
    }

    fn replace_and_append(&mut self, settings: Vec<Setting>) -> Result<(), Refusal> {
        for new in &settings {
            let option = declared(new)?;
            let has_one_value = option.kind() != Kind::List;
            let takes_assignments = option.takes_assignments();
            self.remove(new, |old| {
                old.option == new.option
                    && (has_one_value || (takes_assignments && old.name() == new.name()))
            });
        }
        self.settings.extend(settings);
        Ok(())
    }

    fn remove(&mut self, cause: &Setting, is_overridden: impl Fn(&Setting) -> bool) {
        for old in self.settings.extract_if(.., |old| is_overridden(old)) {
            let reason = format!("{} overrides it", cause.source);
            self.unused.push(old.rule(Some(reason)));
        }
    }

    fn refuse_conflicts(&self) -> Result<(), Refusal> {
        let first = |name: &str| self.settings.iter().find(|setting| setting.option == name);
        for name in RESTRICTING {
            let Some(restriction) = first(name) else {
                continue;
            };
            if let Some(other) = declared(restriction)?
                .conflicts()
                .into_iter()
                .find_map(first)
            {
                return Err(Code::SettingsInvalid.because(format_args!(
                    "{}, from {}, conflicts with {name}, from {}; remove one, or lift an earlier layer's with \
                     --unset {name}",
                    other.option, other.source, restriction.source
                )));
            }
        }
        Ok(())
    }
}

fn declared(setting: &Setting) -> Result<Declared, Refusal> {
    Declared::named(&setting.option).map_err(|problem| Code::Internal.because(problem))
}

/// The settings of the preset that `naming` names.
fn expand_preset(naming: &Setting) -> Result<Vec<Setting>, Refusal> {
    let name = naming.text().to_ascii_lowercase();
    let text = presets::text(&name).expect("the option takes only the presets' names");
    let mut settings = SettingsFile::parse(&name, text.as_bytes(), None)?.general;
    for setting in &mut settings {
        setting.source = Source::Preset {
            name: name.clone(),
            named_by: Box::new(naming.source.clone()),
        };
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_preset_is_a_list_of_plain_options() {
        for (name, text) in presets::PRESETS {
            let file = SettingsFile::parse(name, text.as_bytes(), None).unwrap();
            assert!(!file.general.is_empty(), "{name}");
            assert!(file.providers.is_empty() && file.workspaces.is_empty());
            for setting in file.general {
                assert!(![PRESET, UNSET].contains(&setting.option.as_str()));
            }
        }
    }

    #[test]
    fn each_conflict_has_a_restricting_side() {
        for option in Declared::all() {
            for other in option.conflicts() {
                let name = option.name();
                assert!(
                    RESTRICTING.contains(&name) || RESTRICTING.contains(&other),
                    "add {name} or {other} to RESTRICTING"
                );
            }
        }
    }
}
