//! Whether files suit their target.

use std::collections::HashMap;

use acpack_format::{Closure, Target};
use anyhow::{Result, bail, ensure};
use unicode_normalization::UnicodeNormalization;

const ELF_X86_64: [u8; 2] = [0x3e, 0];
const MACH_X86_64: u32 = 0x0100_0007;
const MACH_ARM64: u32 = 0x0100_000c;

/// The targets that a native executable with this beginning runs on. `None` if it is not one.
pub fn native_targets(head: &[u8]) -> Option<Vec<Target>> {
    let word = |at: usize| head.get(at..)?.first_chunk::<4>().copied();
    let mac = |cpu: u32| match cpu {
        MACH_X86_64 => Some(Target::DarwinX64),
        MACH_ARM64 => Some(Target::DarwinArm64),
        _ => None,
    };
    let fat = |stride: usize| {
        let count = word(4).map_or(0, u32::from_be_bytes).min(32) as usize;
        (0..count)
            .filter_map(|index| mac(u32::from_be_bytes(word(8 + index * stride)?)))
            .collect()
    };
    Some(match word(0)? {
        [0x7f, b'E', b'L', b'F'] => {
            let x64 = head.get(4) == Some(&2) && head.get(18..20) == Some(&ELF_X86_64);
            x64.then_some(Target::LinuxX64).into_iter().collect()
        }
        [0xcf, 0xfa, 0xed, 0xfe] => word(4)
            .map(u32::from_le_bytes)
            .and_then(mac)
            .into_iter()
            .collect(),
        [0xca, 0xfe, 0xba, 0xbe] => fat(20),
        [0xca, 0xfe, 0xba, 0xbf] => fat(32),
        [b'M', b'Z', ..] => Vec::new(),
        _ => return None,
    })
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
            let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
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
        for name in [path]
            .into_iter()
            .chain(path.rmatch_indices('/').map(|(at, _)| &path[..at]))
        {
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
