//! Git's configuration files, read as git reads them.

use std::{
    env,
    ops::Range,
    path::{Path, PathBuf},
};

use super::files::{self, as_path};

/// Git's own limit.
pub const MAX_INCLUDE_DEPTH: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Setting {
    /// In lower case, like `name`.
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    pub name: String,
    /// A name on its own means true.
    pub value: Option<Vec<u8>>,
}

impl Setting {
    pub fn new(section: &str, name: &str, value: &[u8]) -> Self {
        Self {
            section: section.into(),
            subsection: None,
            name: name.into(),
            value: Some(value.into()),
        }
    }

    pub fn is_true(&self) -> bool {
        self.value.as_deref().is_none_or(is_true)
    }

    /// Its value, if it is `section.name`.
    pub fn value_of(&self, section: &str, name: &str) -> Option<&[u8]> {
        self.value
            .as_deref()
            .filter(|_| self.section == section && self.subsection.is_none() && self.name == name)
    }

    /// The file that it includes, whatever the condition.
    pub fn included(&self) -> Option<&[u8]> {
        self.value
            .as_deref()
            .filter(|_| matches!(&*self.section, "include" | "includeif") && self.name == "path")
    }

    pub fn key(&self) -> String {
        let subsection = self
            .subsection
            .as_ref()
            .map(|name| format!(".{}", String::from_utf8_lossy(name)));
        format!(
            "{}{}.{}",
            self.section,
            subsection.unwrap_or_default(),
            self.name
        )
    }

    /// Appends it with a section header of its own.
    pub fn write(&self, text: &mut Vec<u8>) {
        text.extend(format!("[{}", self.section).bytes());
        if let Some(subsection) = &self.subsection {
            text.push(b' ');
            quote(subsection, text);
        }
        text.extend(format!("]\n\t{}", self.name).bytes());
        if let Some(value) = &self.value {
            text.extend(b" = ");
            quote(value, text);
        }
        text.push(b'\n');
    }
}

fn quote(bytes: &[u8], text: &mut Vec<u8>) {
    text.push(b'"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            b'\n' => text.extend(b"\\n"),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
}

/// The settings of a file, not of those it includes. A file that git could not read has none.
pub fn read(path: &Path) -> Vec<Setting> {
    let parsed = files::read(path).and_then(|text| parse(&text));
    parsed
        .into_iter()
        .flatten()
        .map(|(setting, _)| setting)
        .collect()
}

/// The value of `core.worktree` that git would use.
pub fn work_tree(settings: &[Setting]) -> Option<&Path> {
    settings
        .iter()
        .rev()
        .find_map(|setting| setting.value_of("core", "worktree"))
        .map(as_path)
}

fn is_true(value: &[u8]) -> bool {
    let value = value.to_ascii_lowercase();
    !matches!(&*value, b"" | b"false" | b"no" | b"off" | b"0")
}

fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    (!value.is_empty()).then(|| value.into())
}

/// The folder of the user's default `ignore` and `attributes` files.
pub fn user_folder(home: &Path) -> PathBuf {
    let base = path_variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
    base.join("git")
}

/// The user's own files, in the order in which git reads them.
pub fn global_files(home: &Path) -> Vec<PathBuf> {
    match env::var_os("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file.into()],
        None => vec![user_folder(home).join("config"), home.join(".gitconfig")],
    }
}

/// The system's files, unless the user has turned them off.
pub struct SystemFiles {
    pub config: Option<PathBuf>,
    pub attributes: Option<PathBuf>,
}

pub fn system_files() -> SystemFiles {
    let is_on = |switch| env::var_os(switch).is_none_or(|value| !is_true(value.as_encoded_bytes()));
    // A git that was installed under a prefix of its own, as by Homebrew or conda, keeps its files there.
    let search_path = env::var_os("PATH").unwrap_or_default();
    let programs = env::split_paths(&search_path)
        .find(|folder| folder.is_absolute() && folder.join("git").is_file());
    let file = |name: &str| {
        let own = programs
            .as_ref()
            .map(|folder| folder.with_file_name("etc").join(name));
        own.filter(|file| file.is_file())
            .unwrap_or_else(|| Path::new("/etc").join(name))
    };
    let config = env::var_os("GIT_CONFIG_SYSTEM").map_or_else(|| file("gitconfig"), PathBuf::from);
    SystemFiles {
        config: is_on("GIT_CONFIG_NOSYSTEM").then_some(config),
        attributes: is_on("GIT_ATTR_NOSYSTEM").then(|| file("gitattributes")),
    }
}

pub fn expand_home(value: &[u8], home: &Path) -> PathBuf {
    as_path(value)
        .strip_prefix("~")
        .map_or_else(|_| as_path(value).to_owned(), |rest| home.join(rest))
}

/// Each setting and the bytes that it takes up. Nothing if git would reject the text, or might read it otherwise.
pub fn parse(text: &[u8]) -> Option<Vec<(Setting, Range<usize>)>> {
    // Git cuts a key short at a NUL, which can turn a harmless key into another.
    if text.contains(&0) {
        return None;
    }
    let mut reader = Reader {
        text,
        at: if text.starts_with("\u{feff}".as_bytes()) {
            3
        } else {
            0
        },
    };
    let mut settings = Vec::new();
    let mut header = None;
    while reader.at < text.len() {
        let start = reader.at;
        match reader.next() {
            byte if is_space(byte) => {}
            b'#' | b';' => reader.skip_line(),
            b'[' => header = Some(reader.header()?),
            first if first.is_ascii_alphabetic() => {
                let (section, subsection) = header.clone()?;
                let (name, value) = reader.assignment(first)?;
                let end = reader.at - usize::from(text[reader.at - 1] == b'\n');
                settings.push((
                    Setting {
                        section,
                        subsection,
                        name,
                        value,
                    },
                    start..end,
                ));
            }
            _ => return None,
        }
        if settings.len() > MAX_SETTINGS {
            return None;
        }
    }
    Some(settings)
}

/// Each setting holds a copy of its header, so these two bound the memory that a file can take.
const MAX_SETTINGS: usize = 100_000;
const MAX_HEADER_BYTES: usize = 1024;

fn is_space(byte: u8) -> bool {
    b" \t\r\n".contains(&byte)
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    /// CR LF and the end of the text both read as a line feed.
    fn next(&mut self) -> u8 {
        let (byte, length) = match self.text[self.at..] {
            [] => (b'\n', 0),
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (byte, 1),
        };
        self.at += length;
        byte
    }

    fn next_in_line(&mut self) -> Option<u8> {
        Some(self.next()).filter(|&byte| byte != b'\n')
    }

    fn skip_line(&mut self) {
        while self.next_in_line().is_some() {}
    }

    /// `[section]`, `[section.subsection]` or `[section "subsection"]`.
    fn header(&mut self) -> Option<(String, Option<Vec<u8>>)> {
        let mut whole = Vec::new();
        loop {
            match self.next_in_line()? {
                b']' => break,
                byte if is_name(byte) || byte == b'.' => whole.push(byte.to_ascii_lowercase()),
                byte if is_space(byte) => break self.subsection(&mut whole)?,
                _ => return None,
            }
        }
        let mut parts = whole.splitn(2, |&byte| byte == b'.');
        let section = parts
            .next()
            .filter(|section| !section.is_empty() && whole.len() <= MAX_HEADER_BYTES)?;
        Some((
            String::from_utf8_lossy(section).into_owned(),
            parts.next().map(<[u8]>::to_vec),
        ))
    }

    fn subsection(&mut self, whole: &mut Vec<u8>) -> Option<()> {
        std::iter::from_fn(|| self.next_in_line())
            .find(|&byte| !is_space(byte))
            .filter(|&byte| byte == b'"')?;
        whole.push(b'.');
        loop {
            match self.next_in_line()? {
                b'"' => return (self.next() == b']').then_some(()),
                b'\\' => whole.push(self.next_in_line()?),
                byte => whole.push(byte),
            }
        }
    }

    fn assignment(&mut self, mut byte: u8) -> Option<(String, Option<Vec<u8>>)> {
        let mut name = String::new();
        while is_name(byte) {
            name.push(byte.to_ascii_lowercase().into());
            byte = self.next();
        }
        while matches!(byte, b' ' | b'\t') {
            byte = self.next();
        }
        match byte {
            b'\n' => Some((name, None)),
            b'=' => Some((name, Some(self.value()?))),
            _ => None,
        }
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let mut value = Vec::new();
        // The length without the unquoted spaces at the end.
        let mut kept = 0;
        let mut quoted = false;
        while let Some(byte) = self.next_in_line() {
            match byte {
                _ if is_space(byte) && !quoted => {
                    if !value.is_empty() {
                        value.push(byte);
                    }
                    continue;
                }
                b'#' | b';' if !quoted => {
                    self.skip_line();
                    break;
                }
                b'"' => quoted = !quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b'n' => value.push(b'\n'),
                    b't' => value.push(b'\t'),
                    b'b' => value.push(8),
                    escaped @ (b'\\' | b'"') => value.push(escaped),
                    _ => return None,
                },
                _ => value.push(byte),
            }
            kept = value.len();
        }
        value.truncate(kept);
        (!quoted).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// A setting that git sees and this parser does not would pass the guard.
    #[test]
    fn what_it_accepts_it_reads_as_git_does() {
        let pieces = [
            "[core]",
            "[A.b]",
            "[a \"B\\\"]\"]",
            "\n",
            "\n",
            "\r\n",
            "\r",
            " ",
            "\t",
            "key",
            "\nKey = ",
            "\nk=v",
            "=",
            "\"",
            "\"x y\"",
            "\\\n",
            "\\\r\n",
            "\\\\",
            "\\n",
            "\\",
            "#",
            ";",
            "\x0b",
            "é",
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        let mut compared = 0;
        while compared < 300 {
            let text = (0..random.usize(..12)).fold("[s]k=".to_owned(), |text, _| {
                text + random.choice(pieces).unwrap()
            });
            let Some(settings) = parse(text.as_bytes()) else {
                continue;
            };
            let mut ours = String::new();
            let mut rewritten = Vec::new();
            for (setting, _) in &settings {
                let value = setting
                    .value
                    .as_ref()
                    .map(|value| format!("\n{}", String::from_utf8_lossy(value)));
                ours += &format!("{}{}\0", setting.key(), value.unwrap_or_default());
                setting.write(&mut rewritten);
            }
            std::fs::write(&file, &text).unwrap();
            let git = Command::new("git")
                .args(["config", "-z", "--list", "--file"])
                .arg(file.path())
                .output()
                .unwrap();
            // Before 2.45, git made a space of any white space inside a value.
            let spaced = |text: &str| text.replace(['\t', '\r'], " ");
            assert_eq!(
                spaced(&ours),
                spaced(&String::from_utf8_lossy(&git.stdout)),
                "{text:?}"
            );
            assert!(
                parse(&rewritten)
                    .unwrap()
                    .iter()
                    .map(|entry| &entry.0)
                    .eq(settings.iter().map(|entry| &entry.0))
            );
            compared += 1;
        }
    }
}
