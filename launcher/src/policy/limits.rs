//! How much of the machine a launch may use.

use std::{collections::BTreeMap, fmt, num::NonZeroU32, str::FromStr};

use serde::{Deserialize, Serialize};

use super::mode::Mode;
use crate::refusal::{Code, Refusal};

const MEBIBYTE: u64 = 1 << 20;
/// Each is 1,024 times the one before it.
const UNITS: [&str; 5] = ["", "k", "m", "g", "t"];

/// A number of bytes, written as `200M` or `1.5G`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size(u64);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match parse_bytes(text) {
            None => Err("write a size such as 200M or 1.5G"),
            Some(bytes) if bytes < MEBIBYTE => {
                Err("the least is 1M, and a number without a unit counts bytes")
            }
            Some(bytes) => Ok(Self(bytes)),
        }
    }
}

fn parse_bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = text.strip_suffix(suffix)?;
    let suffix = suffix.trim_start();
    let power = UNITS.iter().position(|unit| {
        let ending = suffix.strip_prefix(unit);
        matches!(ending, Some("" | "b" | "i" | "ib"))
    })?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u64 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    let bytes = (u128::from(digits) << (10 * power)) / divisor;
    bytes.try_into().ok()
}

/// Each is written as the name of its option.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Limit {
    #[serde(rename = "max-memory")]
    Memory,
    #[serde(rename = "max-processes")]
    Processes,
    #[serde(rename = "max-scratch")]
    Scratch,
    #[serde(rename = "timeout")]
    Time,
}

impl Limit {
    /// The mechanism that needs nothing of the host.
    fn mechanism(self) -> Mechanism {
        match self {
            Self::Memory | Self::Processes | Self::Scratch => Mechanism::Sampling,
            Self::Time => Mechanism::Timer,
        }
    }

    fn suits_cgroup(self) -> bool {
        matches!(self, Self::Memory | Self::Processes)
    }

    /// `amount` with this limit's unit.
    fn quantity(self, amount: u64) -> String {
        match self {
            Self::Memory | Self::Scratch => format!("{} MiB", amount.div_ceil(MEBIBYTE)),
            Self::Processes => format!("{amount} processes and threads"),
            Self::Time => format!("{amount} s"),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("--")?;
        self.serialize(formatter)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Mechanism {
    /// The guardian measures the tree at intervals.
    Sampling,
    /// The kernel refuses what would pass the limit, and the guardian then ends the tree.
    Cgroup,
    Timer,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Allowance {
    /// In bytes, processes or seconds.
    allowed: u64,
    mechanism: Mechanism,
}

/// The limits that the caller has set.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Limits(BTreeMap<Limit, Allowance>);

impl Limits {
    pub fn new(
        memory: Option<Size>,
        processes: Option<NonZeroU32>,
        scratch: Option<Size>,
        seconds: Option<NonZeroU32>,
    ) -> Self {
        let mut limits = BTreeMap::new();
        for (limit, allowed) in [
            (Limit::Memory, memory.map(|size| size.0)),
            (Limit::Processes, processes.map(|count| count.get().into())),
            (Limit::Scratch, scratch.map(|size| size.0)),
            (Limit::Time, seconds.map(|count| count.get().into())),
        ] {
            if let Some(allowed) = allowed {
                let mechanism = limit.mechanism();
                limits.insert(limit, Allowance { allowed, mechanism });
            }
        }
        Self(limits)
    }

    /// These limits, if `mode` can enforce them all.
    pub(super) fn plan(&self, mode: Mode) -> Result<Self, Refusal> {
        if mode == Mode::None && self.allowed(Limit::Scratch).is_some() {
            return Err(Code::IsolationUnavailable.because(
                "--max-scratch cannot work under --isolation none, where the agent can write anywhere",
            ));
        }
        Ok(self.clone())
    }

    pub fn allowed(&self, limit: Limit) -> Option<u64> {
        self.0.get(&limit).map(|allowance| allowance.allowed)
    }

    /// What is allowed, if it takes measuring to know that the limit is passed.
    #[cfg(target_os = "linux")]
    pub fn sampled(&self, limit: Limit) -> Option<u64> {
        let allowance = self.0.get(&limit)?;
        (allowance.mechanism == Mechanism::Sampling).then_some(allowance.allowed)
    }

    /// An agent that is not confined could leave its cgroup.
    pub fn suit_cgroup(&self, mode: Mode) -> bool {
        mode != Mode::None && self.0.keys().any(|limit| limit.suits_cgroup())
    }

    /// Records that the agent has a cgroup of its own.
    pub fn leave_to_cgroup(&mut self) {
        for (limit, allowance) in &mut self.0 {
            if limit.suits_cgroup() {
                allowance.mechanism = Mechanism::Cgroup;
            }
        }
    }

    pub fn need_sampling(&self) -> bool {
        self.first_sampled().is_some()
    }

    pub(super) fn first_sampled(&self) -> Option<Limit> {
        let mut limits = self.0.keys().copied();
        limits.find(|limit| limit.mechanism() == Mechanism::Sampling)
    }
}

/// The section of `--explain`, which a launch without limits does not have.
impl fmt::Display for Limits {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.0.is_empty() {
            writeln!(out, "\nLimits")?;
        }
        for (limit, allowance) in &self.0 {
            let mechanism = match allowance.mechanism {
                Mechanism::Sampling => "sampling",
                Mechanism::Cgroup => "a cgroup",
                Mechanism::Timer => "a timer",
            };
            let quantity = limit.quantity(allowance.allowed);
            writeln!(out, "  {:17}{quantity}, by {mechanism}", limit.to_string())?;
        }
        Ok(())
    }
}

/// A limit that the agent has passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Breach {
    pub limit: Limit,
    pub allowed: u64,
    /// The least that was in use. Measuring stops once the limit is passed, and a cgroup stops the agent at it.
    pub used: u64,
}

impl fmt::Display for Breach {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "the agent was stopped because it passed {} of {}",
            self.limit,
            self.limit.quantity(self.allowed)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_read_however_people_write_it() {
        for text in [
            "1536M",
            "1536m",
            " 1536 MiB ",
            "1.5G",
            "1.50gb",
            "1610612736",
        ] {
            assert_eq!(text.parse(), Ok(Size(1536 * MEBIBYTE)), "{text}");
        }
    }

    #[test]
    fn what_is_no_usable_size_is_refused() {
        for text in [
            "",
            "M",
            "-1G",
            "1.2.3G",
            "1,5G",
            "2X",
            "0",
            "512",
            "99999999T",
        ] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
