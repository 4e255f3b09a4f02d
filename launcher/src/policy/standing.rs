//! What the agent is given to work by: the caller's instructions and skills.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use acpack_format::Digest;
use serde::{Deserialize, Serialize};

use super::{
    facts::RequestedGrant,
    grant::{Access, Origin},
    grant_checks::check,
    inputs::Inputs,
};
use crate::refusal::Refusal;

/// Which instructions a launch has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Instructions {
    pub file: PathBuf,
    /// Of the text as the agent gets it.
    pub digest: Digest,
}

pub fn plan_instructions(inputs: Inputs) -> Result<Option<Instructions>, Refusal> {
    let Some(file) = &inputs.host.instructions else {
        return Ok(None);
    };
    let refuse = |problem: &str| Origin::Instructions.refuse(&file.resolved.path, problem);
    if inputs.profile.instructions.is_none() {
        return Err(refuse(
            "has no place to go: this pack's profile takes no instructions; drop --instructions",
        ));
    }
    let as_grant = RequestedGrant {
        resolved: file.resolved.clone(),
        access: Access::Read,
        origin: Origin::Instructions,
    };
    check(inputs, &as_grant).map_err(|problem| refuse(&problem))?;
    Ok(Some(Instructions {
        file: file.resolved.path.clone(),
        digest: Digest::of(file.text.as_bytes()),
    }))
}

/// The folder that each name in the profile's `skills_folder` leads to.
pub fn plan_skill_links(inputs: Inputs) -> Result<BTreeMap<PathBuf, PathBuf>, Refusal> {
    let mut links: BTreeMap<PathBuf, PathBuf> = BTreeMap::new();
    if inputs.profile.skills_folder.is_none() {
        return Ok(links);
    }
    for folder in &inputs.host.skills {
        let name = Path::new(folder.file_name().unwrap_or_default());
        if let Some(other) = links.insert(name.to_owned(), folder.to_owned())
            && other != *folder
        {
            let problem = format!(
                "has the same name as {}, and this agent knows a skill by its folder's name; rename one",
                other.display()
            );
            return Err(Origin::Skill.refuse(folder, problem));
        }
    }
    Ok(links)
}
