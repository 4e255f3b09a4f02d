//! Finding the skills in a folder of `--skill`.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The skills directly beneath `folder`, unless it is a skill itself or has none.
pub fn within(folder: &Path) -> Vec<PathBuf> {
    let is_skill = |folder: &Path| folder.join("SKILL.md").is_file();
    let mut skills = Vec::new();
    if !is_skill(folder)
        && let Ok(entries) = fs::read_dir(folder)
    {
        skills.extend(entries.flatten().map(|entry| entry.path()));
        skills.retain(|path| is_skill(path));
    }
    if skills.is_empty() {
        skills.push(folder.to_owned());
    }
    skills
}
