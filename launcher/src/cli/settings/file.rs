//! Reading a settings file or a preset. All of it is checked, whichever of its tables a launch uses.

use std::{
    fmt::Display,
    ops::Range,
    path::{Path, PathBuf},
};

use acpack_format::{Name, printable, typos::lookalike_advice};
use toml::{
    Spanned,
    de::{DeString, DeTable, DeValue},
};

use super::{
    declared::{Declared, Kind, UNSET},
    setting::Setting,
};
use crate::{
    policy::Source,
    refusal::{Code, Refusal},
};

const MAX_VALUES: usize = 4096;

#[derive(Debug, Default)]
pub struct SettingsFile {
    /// The settings for every launch.
    pub(super) general: Vec<Setting>,
    pub(super) providers: Vec<Table<Name>>,
    pub(super) workspaces: Vec<Table<PathBuf>>,
}

/// The settings for one provider or workspace.
#[derive(Debug)]
pub struct Table<Subject> {
    pub subject: Subject,
    pub source: Source,
    pub settings: Vec<Setting>,
}

impl SettingsFile {
    pub const MAX_BYTES: usize = 1 << 20;

    /// `path` is for messages, and `home` is what `~` stands for.
    pub fn parse(path: &str, bytes: &[u8], home: Option<&Path>) -> Result<Self, Refusal> {
        let refuse =
            |problem: &str| Code::SettingsInvalid.because(format_args!("{path} {problem}"));
        if bytes.len() > Self::MAX_BYTES {
            return Err(refuse("is over the limit of 1 MiB"));
        }
        let text = str::from_utf8(bytes).map_err(|_| refuse("is not UTF-8; save it as that"))?;
        let mut reader = Reader {
            path,
            text,
            home,
            line_ends: memchr::memchr_iter(b'\n', bytes).collect(),
            values: 0,
        };
        reader.document()
    }

    /// Each setting of the file, as a word of a command line.
    pub fn arguments(&self) -> Vec<std::ffi::OsString> {
        let providers = self.providers.iter().flat_map(|table| &table.settings);
        let workspaces = self.workspaces.iter().flat_map(|table| &table.settings);
        let all = self.general.iter().chain(providers).chain(workspaces);
        all.map(Setting::argument).collect()
    }
}

type Key<'a> = Spanned<DeString<'a>>;
type Value<'a> = Spanned<DeValue<'a>>;

struct Reader<'a> {
    path: &'a str,
    text: &'a str,
    home: Option<&'a Path>,
    /// The offset of each line feed.
    line_ends: Vec<usize>,
    /// How many values and tables have been read.
    values: usize,
}

impl Reader<'_> {
    fn document(&mut self) -> Result<SettingsFile, Refusal> {
        let document = DeTable::parse(self.text).map_err(|error| self.syntax_mistake(&error))?;
        let mut file = SettingsFile::default();
        for (key, value) in in_order(document.get_ref()) {
            match key.get_ref().as_ref() {
                "provider" => {
                    let parse = |name: &str| name.parse().map_err(|rule| format!("{rule}"));
                    file.providers = self.tables(value, "[provider.NAME]", parse)?;
                }
                "workspace" => {
                    let home = self.home;
                    let parse = |path: &str| expand(path, home);
                    file.workspaces = self.tables(value, "[workspace.\"PATH\"]", parse)?;
                }
                _ => file.general.extend(self.option(key, value)?),
            }
        }
        Ok(file)
    }

    /// The tables beneath `provider` or `workspace`. `header` shows how one begins.
    fn tables<Subject>(
        &mut self,
        group: &Value,
        header: &str,
        parse_subject: impl Fn(&str) -> Result<Subject, String>,
    ) -> Result<Vec<Table<Subject>>, Refusal> {
        let misplaced = format!("write a table that begins with {header}");
        let DeValue::Table(members) = group.get_ref() else {
            return Err(self.mistake(group.span(), misplaced));
        };
        let mut tables = Vec::new();
        for (subject, table) in in_order(members) {
            self.count(subject.span())?;
            let DeValue::Table(options) = table.get_ref() else {
                return Err(self.mistake(subject.span(), misplaced));
            };
            let mut table = Table {
                subject: parse_subject(subject.get_ref())
                    .map_err(|problem| self.mistake(subject.span(), problem))?,
                source: self.source(subject.span()),
                settings: Vec::new(),
            };
            for (key, value) in in_order(options) {
                table.settings.extend(self.option(key, value)?);
            }
            tables.push(table);
        }
        Ok(tables)
    }

    fn option(&mut self, key: &Key, value: &Value) -> Result<Vec<Setting>, Refusal> {
        let option =
            Declared::named(key.get_ref()).map_err(|problem| self.mistake(key.span(), problem))?;
        let items = match value.get_ref() {
            DeValue::Array(items) if option.kind() == Kind::List => items.iter().collect(),
            _ => vec![value],
        };
        let mut settings = Vec::new();
        for item in items {
            self.count(item.span())?;
            let setting = self.setting(option, item).map_err(|problem| {
                self.mistake(item.span(), format_args!("{}: {problem}", option.name()))
            })?;
            settings.push(setting);
        }
        Ok(settings)
    }

    fn setting(&self, option: Declared, item: &Value) -> Result<Setting, String> {
        let name = option.name();
        let source = self.source(item.span());
        if option.kind() == Kind::Switch {
            return match item.get_ref() {
                DeValue::Boolean(true) => Ok(Setting::new(name, None, source)),
                DeValue::Boolean(false) => Ok(Setting::new(UNSET, Some(name.into()), source)),
                _ => Err("write true or false, without quotes".into()),
            };
        }
        let (text, is_optional) = match item.get_ref() {
            DeValue::String(text) => (text.to_string(), false),
            DeValue::Integer(number) if number.radix() == 10 => (number.as_str().into(), false),
            DeValue::Table(table) if option.takes_path() => marked_path(table)?,
            _ => return Err(expected_form(option)),
        };
        option.check(&text)?;
        let value = if option.takes_path() {
            expand(&text, self.home)?.into()
        } else {
            text.into()
        };
        Ok(Setting {
            is_optional,
            ..Setting::new(name, Some(value), source)
        })
    }

    fn count(&mut self, span: Range<usize>) -> Result<(), Refusal> {
        self.values += 1;
        if self.values > MAX_VALUES {
            let problem = format!("the file is over the limit of {MAX_VALUES} values and tables");
            return Err(self.mistake(span, problem));
        }
        Ok(())
    }

    /// The line on which `span` starts, counted from 0.
    fn line_index(&self, span: Range<usize>) -> usize {
        self.line_ends.partition_point(|&end| end < span.start)
    }

    fn source(&self, span: Range<usize>) -> Source {
        Source::File {
            path: self.path.into(),
            line: self.line_index(span) + 1,
        }
    }

    /// The line itself is not quoted, since somebody may have put a secret there.
    fn mistake(&self, span: Range<usize>, problem: impl Display) -> Refusal {
        let message = format!("{}: {problem}", self.source(span));
        Code::SettingsInvalid.because(printable(&message))
    }

    fn syntax_mistake(&self, error: &toml::de::Error) -> Refusal {
        let span = error.span().unwrap_or_default();
        let line = self.text.lines().nth(self.line_index(span.clone()));
        let advice = lookalike_advice(line.unwrap_or_default());
        self.mistake(span, format_args!("{}{advice}", error.message().trim_end()))
    }
}

/// A table's entries as the file has them.
fn in_order<'t, 'a>(table: &'t DeTable<'a>) -> Vec<(&'t Key<'a>, &'t Value<'a>)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}

fn expected_form(option: Declared) -> String {
    let value_names = option.0.get_value_names().unwrap_or_default();
    let value = value_names.first().map_or("VALUE", |name| name.as_str());
    match option.kind() {
        Kind::List => format!("write a list, such as [\"{value}\"]"),
        _ => format!("write one value, such as \"{value}\""),
    }
}

/// The path of `{ path = "…", optional = true }`, and whether it is optional.
fn marked_path(table: &DeTable) -> Result<(String, bool), String> {
    let form = "write \"PATH\" or { path = \"PATH\", optional = true }";
    let mut path = None;
    let mut is_optional = false;
    for (key, value) in table {
        match (key.get_ref().as_ref(), value.get_ref()) {
            ("path", DeValue::String(text)) => path = Some(text.to_string()),
            ("optional", DeValue::Boolean(value)) => is_optional = *value,
            _ => return Err(form.into()),
        }
    }
    Ok((path.ok_or(form)?, is_optional))
}

/// A relative path would mean something else in each launch, so there is none.
fn expand(written: &str, home: Option<&Path>) -> Result<PathBuf, String> {
    let path = Path::new(written);
    if written.trim() != written {
        return Err(format!("the path {written:?} begins or ends with a space"));
    }
    if let Ok(rest) = path.strip_prefix("~") {
        let home = home.ok_or("there is no home folder for ~ to stand for; set HOME")?;
        return Ok(home.components().chain(rest.components()).collect());
    }
    if !path.is_absolute() {
        return Err(format!("the path {written:?} must begin with / or ~/"));
    }
    Ok(path.to_owned())
}
