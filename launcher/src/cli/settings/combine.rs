//! From the settings file, the presets and the command line to one set of options.

use acpack_format::Locations;
use clap::ArgMatches;

use super::{
    declared,
    load::{applicable_layers, load},
    relevance::Launch,
};
use crate::{
    admission,
    cli::launch_options::LaunchOptions,
    policy::{LaunchSpec, Program, Source, SourcedRule},
    refusal::{Code, OrRefuse, Refusal},
};

pub struct Combined {
    pub spec: LaunchSpec,
    /// Where each option came from. It is empty for a launch that has only flags and is not to be explained.
    pub rules: Vec<SourcedRule>,
}

/// `matches` is the command line that gave `options`.
pub fn combine(
    options: &LaunchOptions,
    matches: &ArgMatches,
    program: Program,
    locations: Locations,
    is_explained: bool,
) -> Result<Combined, Refusal> {
    let file = load(options)?;
    let flags = &options.policy;
    if file.is_none() && flags.preset.is_empty() && flags.unset.is_empty() && !is_explained {
        return Ok(Combined {
            spec: options.spec(flags, program, locations),
            rules: Vec::new(),
        });
    }

    // Only the pack says which provider an address belongs to.
    let pack = admission::resolve(&locations, &options.pack)?.pack;
    let provider = &pack.description.provider;
    let mut layers = applicable_layers(file.unwrap_or_default(), provider, options.workspace())?;
    layers.add(declared::flags(matches))?;

    let launch = Launch {
        program: &program,
        profile: &pack.profile,
        has_credentials_fd: options.credentials_fd.is_some(),
    };
    let mut used = Vec::new();
    let mut rules = Vec::new();
    for setting in &layers.settings {
        let unused = launch.why_unused(setting, &layers.settings);
        rules.push(setting.rule(unused.map(String::from)));
        if unused.is_none() {
            used.push(setting.clone());
        }
    }
    rules.extend(layers.unused);
    let policy = declared::parse(&used).or_refuse(Code::SettingsInvalid, "combine the settings")?;
    Ok(Combined {
        spec: options.spec(&policy, program, locations),
        rules,
    })
}

impl Combined {
    /// A refusal that begins with an option says where that was given, if the command line does not show it.
    pub fn add_source(&self, mut refusal: Refusal) -> Refusal {
        let first_word = refusal.message.split([' ', ':']).next();
        let option = first_word.and_then(|word| word.strip_prefix("--"));
        let mut suspects: Vec<&SourcedRule> = self
            .rules
            .iter()
            .filter(|rule| rule.unused.is_none() && option == Some(&rule.option))
            .collect();
        if suspects.len() > 1 {
            suspects.retain(|rule| is_mentioned(rule, &refusal.message));
        }
        if let Some(rule) = suspects.last()
            && rule.source != Source::Flag
        {
            refusal.message += &format!(" (--{} is from {})", rule.option, rule.source);
        }
        refusal
    }
}

/// Whether `message` has the rule's value, or the NAME of its `NAME=…`, as whole words.
fn is_mentioned(rule: &SourcedRule, message: &str) -> bool {
    let value = rule.value.as_deref().unwrap_or_default();
    let name = value.split('=').next().unwrap_or_default();
    [' ', ':', ',', '=']
        .iter()
        .any(|end| message.contains(&format!(" {name}{end}")))
}
