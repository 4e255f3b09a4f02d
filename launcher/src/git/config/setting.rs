//! One setting of git's configuration, and how it is written.

use std::path::Path;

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

    pub fn with_path(section: &str, name: &str, path: &Path) -> Self {
        Self::new(section, name, path.as_os_str().as_encoded_bytes())
    }

    pub fn is_true(&self) -> bool {
        self.value.as_deref().is_none_or(is_true)
    }

    /// The value, if this setting is `section.name`.
    pub fn value_of(&self, section: &str, name: &str) -> Option<&[u8]> {
        let is_named = self.section == section && self.subsection.is_none() && self.name == name;
        if is_named {
            self.value.as_deref()
        } else {
            None
        }
    }

    /// The file that this setting includes, whatever the condition.
    pub fn included(&self) -> Option<&[u8]> {
        let is_include = matches!(&*self.section, "include" | "includeif") && self.name == "path";
        if is_include {
            self.value.as_deref()
        } else {
            None
        }
    }

    /// The name of the filter to which this setting gives a command.
    pub fn filter(&self) -> Option<&[u8]> {
        let is_command = matches!(&*self.name, "clean" | "smudge" | "process");
        if self.section == "filter" && is_command {
            self.subsection.as_deref()
        } else {
            None
        }
    }

    pub fn key(&self) -> String {
        let Self { section, name, .. } = self;
        match &self.subsection {
            Some(subsection) => format!("{section}.{}.{name}", String::from_utf8_lossy(subsection)),
            None => format!("{section}.{name}"),
        }
    }

    /// Appends this setting with a section header of its own.
    fn write(&self, text: &mut Vec<u8>) {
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

/// A configuration file that holds `settings`.
pub fn to_text(settings: &[Setting]) -> Vec<u8> {
    let mut text = Vec::new();
    for setting in settings {
        setting.write(&mut text);
    }
    text
}

pub(super) fn is_true(value: &[u8]) -> bool {
    let value = value.to_ascii_lowercase();
    !matches!(&*value, b"" | b"false" | b"no" | b"off" | b"0")
}
