//! The syntax of git's configuration files.

use super::setting::Setting;

/// Each setting holds a copy of its header, so these two bound the memory that a file can take.
const MAX_SETTINGS: usize = 100_000;
const MAX_HEADER_BYTES: usize = 1024;

/// Gives nothing if git would reject the text, or might read it otherwise.
pub fn parse(text: &[u8]) -> Option<Vec<Setting>> {
    // Git cuts a key short at a NUL, which can turn a harmless key into another.
    if text.contains(&0) {
        return None;
    }
    let byte_order_mark = "\u{feff}".as_bytes();
    let mut reader = Reader {
        rest: text.strip_prefix(byte_order_mark).unwrap_or(text),
    };
    let mut settings = Vec::new();
    let mut header = None;
    while !reader.rest.is_empty() {
        match reader.next() {
            byte if is_space(byte) => {}
            b'#' | b';' => reader.skip_line(),
            b'[' => header = Some(reader.header()?),
            first if first.is_ascii_alphabetic() => {
                let (section, subsection) = header.clone()?;
                let (name, value) = reader.assignment(first)?;
                settings.push(Setting {
                    section,
                    subsection,
                    name,
                    value,
                });
            }
            _ => return None,
        }
        if settings.len() > MAX_SETTINGS {
            return None;
        }
    }
    Some(settings)
}

fn is_space(byte: u8) -> bool {
    b" \t\r\n".contains(&byte)
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl Reader<'_> {
    /// CR LF and the end of the text both read as a line feed.
    fn next(&mut self) -> u8 {
        let (byte, length) = match *self.rest {
            [] => (b'\n', 0),
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (byte, 1),
        };
        self.rest = &self.rest[length..];
        byte
    }

    fn next_in_line(&mut self) -> Option<u8> {
        match self.next() {
            b'\n' => None,
            byte => Some(byte),
        }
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
                byte if is_space(byte) => {
                    self.subsection(&mut whole)?;
                    break;
                }
                _ => return None,
            }
        }
        let mut parts = whole.splitn(2, |&byte| byte == b'.');
        let section = parts.next()?;
        if section.is_empty() || whole.len() > MAX_HEADER_BYTES {
            return None;
        }
        Some((
            String::from_utf8_lossy(section).into_owned(),
            parts.next().map(<[u8]>::to_vec),
        ))
    }

    fn subsection(&mut self, whole: &mut Vec<u8>) -> Option<()> {
        let mut opening = self.next_in_line()?;
        while is_space(opening) {
            opening = self.next_in_line()?;
        }
        if opening != b'"' {
            return None;
        }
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
    use crate::git::config::setting::to_text;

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
            for setting in &settings {
                let value = setting
                    .value
                    .as_ref()
                    .map(|value| format!("\n{}", String::from_utf8_lossy(value)));
                ours += &format!("{}{}\0", setting.key(), value.unwrap_or_default());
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
            assert_eq!(parse(&to_text(&settings)), Some(settings));
            compared += 1;
        }
    }
}
