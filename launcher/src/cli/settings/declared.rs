//! What the declaration of [`PolicyOptions`] says of each option.

use std::{any::TypeId, error::Error, path::PathBuf, sync::LazyLock};

use acpack_format::{printable, typos::suggestion};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, parser::ValueSource};

use super::setting::Setting;
use crate::{
    cli::launch_options::{LaunchOptions, PolicyOptions},
    policy::Source,
};

pub const PRESET: &str = "preset";
pub const UNSET: &str = "unset";

static PARSER: LazyLock<Command> = LazyLock::new(|| PolicyOptions::augment_args(empty_parser()));

fn empty_parser() -> Command {
    Command::new("settings")
        .no_binary_name(true)
        .disable_help_flag(true)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Switch,
    Single,
    List,
}

/// An option that the settings may hold.
#[derive(Clone, Copy)]
pub struct Declared(pub &'static Arg);

impl Declared {
    pub fn all() -> impl Iterator<Item = Self> {
        PARSER.get_arguments().map(Self)
    }

    /// The error says why there is no such option.
    pub fn named(name: &str) -> Result<Self, String> {
        if let Some(option) = Self::all().find(|option| option.name() == name) {
            return Ok(option);
        }
        let others =
            LaunchOptions::augment_args(acpack_format::Locations::augment_args(empty_parser()));
        if others
            .get_arguments()
            .any(|arg| arg.get_long() == Some(name))
        {
            return Err(format!("--{name} can be given only on the command line"));
        }
        let advice = suggestion(name, Self::all().map(Self::name));
        Err(format!("there is no option `{}`{advice}", printable(name)))
    }

    pub fn name(self) -> &'static str {
        self.0.get_long().expect("each option has a long name")
    }

    pub fn kind(self) -> Kind {
        match self.0.get_action() {
            ArgAction::SetTrue => Kind::Switch,
            ArgAction::Append => Kind::List,
            _ => Kind::Single,
        }
    }

    pub fn takes_path(self) -> bool {
        self.0.get_value_parser().type_id() == TypeId::of::<PathBuf>()
    }

    /// Whether its values have the form `NAME=…`.
    pub fn takes_assignments(self) -> bool {
        let value_names = self.0.get_value_names().unwrap_or_default();
        value_names.iter().any(|name| name.contains('='))
    }

    /// The values that it takes, if they are few.
    pub fn choices(self) -> Vec<String> {
        if self.name() == UNSET {
            return Self::all().map(|option| option.name().into()).collect();
        }
        let choices = self.0.get_possible_values();
        choices.iter().map(|one| one.get_name().into()).collect()
    }

    /// The options that cannot be used together with this one.
    pub fn conflicts(self) -> Vec<&'static str> {
        let excludes =
            |one: Self, other: Self| PARSER.get_arg_conflicts_with(one.0).contains(&other.0);
        Self::all()
            .filter(|&other| excludes(self, other) || excludes(other, self))
            .map(Self::name)
            .collect()
    }

    /// Judges one value as the command line would.
    pub fn check(self, value: &str) -> Result<(), String> {
        if self.name() == UNSET {
            return Self::named(value).map(drop);
        }
        if value.is_empty() || value.contains('\0') {
            return Err("a value cannot be empty or hold a NUL".into());
        }
        let alone = Arg::new("value")
            .long("value")
            .value_parser(self.0.get_value_parser().clone())
            .ignore_case(self.0.is_ignore_case_set());
        let parser = empty_parser().arg(alone);
        let Err(error) = parser.try_get_matches_from([format!("--value={value}")]) else {
            return Ok(());
        };
        Err(match error.source() {
            Some(cause) => cause.to_string(),
            None => format!("write one of {}", self.choices().join(", ")),
        })
    }
}

/// What the command line says, with what an option takes from the environment.
pub fn flags(matches: &ArgMatches) -> Vec<Setting> {
    let mut settings = Vec::new();
    for option in Declared::all() {
        let id = option.0.get_id().as_str();
        let source = match matches.value_source(id) {
            None | Some(ValueSource::DefaultValue) => continue,
            Some(ValueSource::EnvVariable) => Source::Environment {
                variable: option.0.get_env().unwrap_or_default().display().to_string(),
            },
            Some(_) => Source::Flag,
        };
        for value in matches.get_raw(id).into_iter().flatten() {
            let value = (option.kind() != Kind::Switch).then(|| value.to_owned());
            settings.push(Setting::new(option.name(), value, source.clone()));
        }
    }
    settings
}

/// The options that a command line of these settings gives.
pub fn parse(settings: &[Setting]) -> Result<PolicyOptions, clap::Error> {
    let arguments = settings.iter().map(Setting::argument);
    PolicyOptions::from_arg_matches(&PARSER.clone().try_get_matches_from(arguments)?)
}
