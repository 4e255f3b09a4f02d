//! What a launch puts into the private home. It is the same in every mode that may be tried.

use std::path::PathBuf;

use acpack_format::{Digest, Profile};

use super::{
    home::populate_home,
    shared_session::{Contents, Tenancy},
    standing::{refresh_instructions, write_instructions_and_skills},
};
use crate::{
    git, host,
    policy::{HostFacts, SandboxPolicy, briefing, network::Rules},
    refusal::Refusal,
};

pub struct HomePlan {
    briefing: String,
    /// Git's settings have hooks for these folders, without which a push would leave out the files of Git LFS.
    guarded: Vec<PathBuf>,
    git_environment: String,
}

impl HomePlan {
    pub fn new(candidates: &[SandboxPolicy], network: &Rules, host: &HostFacts) -> Self {
        Self {
            briefing: briefing(&candidates[0], network),
            guarded: host::folders_with_git_rules(candidates),
            git_environment: git::describe_environment(&host.user_home),
        }
    }

    /// All in the home that depends on the launch's options, but for the text of the instructions.
    pub fn describe(&self, sandbox: &SandboxPolicy) -> Contents {
        let instructions = sandbox.instructions.as_ref().map(|given| &given.file);
        let parts = [
            (
                "the folders, hosts or --ask",
                format!("{:?}", (&self.briefing, sandbox.layout.pnpm_store())),
            ),
            ("the --instructions file", format!("{instructions:?}")),
            ("the list of skills", format!("{:?}", sandbox.skill_links)),
            ("the guard", format!("{:?}", self.guarded)),
            ("the GIT_CONFIG variables", self.git_environment.clone()),
        ];
        parts
            .into_iter()
            .map(|(name, text)| (name.to_owned(), Digest::of(text.as_bytes())))
            .collect()
    }

    /// Writes as much as `tenancy` allows, and returns warnings for the user.
    pub fn write(
        self,
        tenancy: &Tenancy,
        sandbox: &SandboxPolicy,
        profile: &Profile,
        host: &HostFacts,
    ) -> Result<Vec<String>, Refusal> {
        let home = &sandbox.layout.home;
        let mut instructions = self.briefing;
        if let Some(given) = &host.instructions {
            instructions += &format!("\n{}\n", given.text.trim_end());
        }
        let git = host::git_settings(host, home, &self.guarded);
        let mut warnings = git.warnings.clone();
        if tenancy.may_write_home() {
            populate_home(&sandbox.layout, profile, &git)?;
            warnings.extend(write_instructions_and_skills(
                sandbox,
                profile,
                &instructions,
            )?);
        } else if host.instructions.is_some() {
            warnings.extend(refresh_instructions(home, profile, &instructions)?);
        }
        Ok(warnings)
    }
}
