//! Whether files suit their target.

use std::{collections::HashMap, iter};

use acpack_format::{Closure, Target};
use anyhow::{Result, bail, ensure};
use unicode_normalization::UnicodeNormalization;

const ELF_X86_64: u16 = 62;
const ELF_AARCH64: u16 = 183;
const MACH_X86_64: u32 = 0x0100_0007;
const MACH_ARM64: u32 = 0x0100_000c;

/// The targets that a native executable with this beginning runs on. `None` if it is not one.
pub fn native_targets(head: &[u8]) -> Option<Vec<Target>> {
    let mut targets = Vec::new();
    match word_at(head, 0)? {
        [0x7f, b'E', b'L', b'F'] => {
            if let Some(target) = elf_target(head) {
                targets.push(target);
            }
        }
        [0xcf, 0xfa, 0xed, 0xfe] => {
            if let Some(cpu) = word_at(head, 4)
                && let Some(target) = mach_target(u32::from_le_bytes(cpu))
            {
                targets.push(target);
            }
        }
        [0xca, 0xfe, 0xba, 0xbe] => targets = universal_targets(head, 20),
        [0xca, 0xfe, 0xba, 0xbf] => targets = universal_targets(head, 32),
        // No target runs an executable for Windows.
        [b'M', b'Z', ..] => {}
        _ => return None,
    }
    Some(targets)
}

fn elf_target(head: &[u8]) -> Option<Target> {
    let is_64_bit = head.get(4) == Some(&2);
    let machine = u16::from_le_bytes(*head.get(18..)?.first_chunk()?);
    match machine {
        ELF_X86_64 if is_64_bit => Some(Target::LinuxX64),
        ELF_AARCH64 if is_64_bit => Some(Target::LinuxArm64),
        _ => None,
    }
}

/// The targets of a macOS universal binary, whose table has `entry_bytes` for each processor.
fn universal_targets(head: &[u8], entry_bytes: usize) -> Vec<Target> {
    let count = word_at(head, 4).map_or(0, u32::from_be_bytes).min(32) as usize;
    let mut targets = Vec::new();
    for index in 0..count {
        if let Some(cpu) = word_at(head, 8 + index * entry_bytes)
            && let Some(target) = mach_target(u32::from_be_bytes(cpu))
        {
            targets.push(target);
        }
    }
    targets
}

fn mach_target(cpu: u32) -> Option<Target> {
    match cpu {
        MACH_X86_64 => Some(Target::DarwinX64),
        MACH_ARM64 => Some(Target::DarwinArm64),
        _ => None,
    }
}

fn word_at(head: &[u8], offset: usize) -> Option<[u8; 4]> {
    head.get(offset..)?.first_chunk().copied()
}

/// The bytes before the first line feed.
pub fn first_line(head: &[u8]) -> &[u8] {
    head.split(|&byte| byte == b'\n').next().unwrap_or_default()
}

/// Checks that the target's kernel can start a file with this beginning.
pub fn check_startable(head: &[u8], target: Target) -> Result<()> {
    match native_targets(head).as_deref() {
        Some(targets) if targets.contains(&target) => {}
        Some([other, ..]) => {
            bail!("is an executable for {other}, not for {target}; give each target its own source")
        }
        Some([]) => bail!("is an executable for another platform, not for {target}"),
        None => {
            let first_line = first_line(head);
            ensure!(
                first_line.starts_with(b"#!"),
                "is neither an executable nor a script; start it with a #! line"
            );
            ensure!(
                !first_line.ends_with(b"\r"),
                "has CRLF line ends, so its #! line cannot work; save it with LF"
            );
        }
    }
    Ok(())
}

/// macOS takes names that differ only in letter case or Unicode form for the same name.
pub fn check_names(closure: &Closure, target: Target) -> Result<()> {
    if target.os() != "darwin" {
        return Ok(());
    }
    let mut spellings: HashMap<String, &str> = HashMap::new();
    for path in closure.entries().iter().map(|entry| entry.path().as_str()) {
        let folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
        for name in iter::once(path).chain(folders) {
            let folded = name
                .nfd()
                .flat_map(char::to_uppercase)
                .flat_map(char::to_lowercase)
                .collect();
            match spellings.insert(folded, name) {
                Some(other) if other == name => break,
                Some(other) => {
                    bail!("{other} and {name} would collide on macOS; exclude one of them")
                }
                None => {}
            }
        }
    }
    Ok(())
}
