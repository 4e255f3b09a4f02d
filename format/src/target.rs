//! The platforms that packs are built for.

use std::{env::consts, fmt, str::FromStr};

use crate::text::Invalid;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    DarwinArm64,
    DarwinX64,
    LinuxArm64,
    LinuxX64,
}

impl Target {
    pub const ALL: [Self; 4] = [
        Self::DarwinArm64,
        Self::DarwinX64,
        Self::LinuxArm64,
        Self::LinuxX64,
    ];

    /// The targets that every manifest without `targets` has. Catalogs rely on this list, so it never grows.
    pub const ORIGINAL: [Self; 3] = [Self::DarwinArm64, Self::DarwinX64, Self::LinuxX64];

    /// The targets that a new provider is expected to have: the original ones and this host's.
    pub fn usual() -> Vec<Self> {
        let is_usual =
            |target: &Self| Self::ORIGINAL.contains(target) || Self::host() == Ok(*target);
        Self::ALL.into_iter().filter(is_usual).collect()
    }

    pub fn host() -> Result<Self, Invalid> {
        match (consts::OS, consts::ARCH) {
            ("macos", "aarch64") => Ok(Self::DarwinArm64),
            ("macos", "x86_64") => Ok(Self::DarwinX64),
            ("linux", "aarch64") => Ok(Self::LinuxArm64),
            ("linux", "x86_64") => Ok(Self::LinuxX64),
            (os, cpu) => Err(Invalid(format!(
                "no pack runs on {os} for {cpu}: name a --target"
            ))),
        }
    }

    /// The operating system, as npm names it.
    pub fn os(self) -> &'static str {
        match self {
            Self::DarwinArm64 | Self::DarwinX64 => "darwin",
            Self::LinuxArm64 | Self::LinuxX64 => "linux",
        }
    }

    /// The processor, as npm names it.
    pub fn cpu(self) -> &'static str {
        match self {
            Self::DarwinArm64 | Self::LinuxArm64 => "arm64",
            Self::DarwinX64 | Self::LinuxX64 => "x64",
        }
    }
}

impl FromStr for Target {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let found = Self::ALL
            .into_iter()
            .find(|target| target.to_string().eq_ignore_ascii_case(text));
        found.ok_or_else(|| {
            Invalid(format!(
                "{text:?} is not a target: use darwin-arm64, darwin-x64, linux-arm64 or linux-x64"
            ))
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{}-{}", self.os(), self.cpu()))
    }
}

serde_as_text!(Target);
