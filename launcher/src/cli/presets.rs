//! The presets: named bundles of options, each a file in the format of the settings.

/// Each preset's name and text.
pub const PRESETS: &[(&str, &str)] = &[
    ("cargo", include_str!("../../presets/cargo.toml")),
    ("editor", include_str!("../../presets/editor.toml")),
    ("github", include_str!("../../presets/github.toml")),
    ("go", include_str!("../../presets/go.toml")),
    ("maven", include_str!("../../presets/maven.toml")),
    ("npm", include_str!("../../presets/npm.toml")),
    ("pypi", include_str!("../../presets/pypi.toml")),
];

pub fn names() -> Vec<&'static str> {
    PRESETS.iter().map(|(name, _)| *name).collect()
}

pub fn text(name: &str) -> Option<&'static str> {
    let (_, text) = PRESETS.iter().find(|(own, _)| *own == name)?;
    Some(text)
}
