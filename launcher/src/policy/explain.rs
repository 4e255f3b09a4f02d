//! What `--explain` prints.

use std::fmt;

use acpack_format::{Description, Digest, StoredPack, printable};
use serde::Serialize;
use serde_json::Value;

use super::{
    grant::{Access, Grant, Origin},
    guarantees::Guarantee,
    layout::LAUNCH_FOLDER,
    sources::{SourcedRule, profile_rules},
    whole::Policy,
};

#[derive(Serialize)]
pub struct Explanation<'a> {
    address: Digest,
    pack: &'a Description,
    digest: Digest,
    #[serde(rename = "policy")]
    public_form: Value,
    sources: Vec<SourcedRule>,
    #[serde(skip)]
    policy: &'a Policy,
}

impl<'a> Explanation<'a> {
    /// `options` are the caller's rules.
    pub fn new(policy: &'a Policy, pack: &'a StoredPack, options: &[SourcedRule]) -> Self {
        let mut sources = profile_rules(&pack.profile, &policy.credentials);
        sources.extend_from_slice(options);
        Self {
            address: pack.address,
            pack: &pack.description,
            sources,
            digest: policy.digest(),
            public_form: serde_json::from_str(&policy.public_json()).expect("it is JSON"),
            policy,
        }
    }

    /// `text` made safe for a terminal, with the launch's folder under its fixed name.
    fn show(&self, text: impl fmt::Display) -> String {
        let mut text = text.to_string();
        for (folder, name) in self.policy.sandbox.layout.random_folders() {
            text = text.replace(&*folder.to_string_lossy(), name);
        }
        printable(&text)
    }

    fn write_summary(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sandbox = &self.policy.sandbox;
        let version = self.show(&self.pack.version);
        writeln!(
            out,
            "Pack       {} {version} {}",
            self.pack.provider, self.address
        )?;
        writeln!(out, "Mode       {}", sandbox.mode)?;
        if let Some(caveat) = sandbox.layout.snapshot_kind().caveat() {
            writeln!(out, "Snapshot   shared ({caveat})")?;
        }
        writeln!(out, "Workspace  {}", self.show(sandbox.workspace.display()))?;
        writeln!(out, "Policy     {}", self.digest)
    }

    fn write_files(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "\nFiles ({LAUNCH_FOLDER} and {LAUNCH_FOLDER}_TMP are private folders, removed at the end)"
        )?;
        let mut grants: Vec<&Grant> = self.policy.sandbox.grants.iter().collect();
        grants.sort_by_key(|grant| grant.origin);
        for Grant {
            path,
            access,
            origin,
        } in grants
        {
            writeln!(out, "  {access:7}{origin:14}{}", self.show(path.display()))?;
        }
        for folder in &self.policy.sandbox.private_mounts {
            let folder = folder.display();
            writeln!(
                out,
                "  {:7}{:14}{folder} (new and empty)",
                Access::Write,
                Origin::Private
            )?;
        }
        Ok(())
    }

    fn write_guard(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sandbox = &self.policy.sandbox;
        writeln!(out, "\nGuard")?;
        if sandbox.protection.unguarded {
            return writeln!(
                out,
                "  off (--unguarded): the agent can change hooks, git's settings and its history"
            );
        }
        for folder in sandbox
            .guarded
            .iter()
            .filter(|folder| sandbox.has_git_rules(folder))
        {
            writeln!(out, "  guarded    {}", self.show(folder.display()))?;
        }
        for pattern in &sandbox.protection.patterns {
            writeln!(out, "  protected  {}", self.show(pattern))?;
        }
        for file in &sandbox.protection.git_files {
            writeln!(
                out,
                "  protected  {} (git's configuration names it)",
                self.show(file.display())
            )?;
        }
        Ok(())
    }

    fn write_network(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "\nNetwork")?;
        let rules = format!("{}{}", self.policy.network, self.policy.sandbox.services);
        for line in rules.lines() {
            writeln!(out, "  {}", self.show(line))?;
        }
        Ok(())
    }

    fn write_environment(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "\nEnvironment (beside the proxy's variables)")?;
        for (name, value) in &self.policy.sandbox.environment {
            writeln!(out, "  {name}={}", self.show(value))?;
        }
        for name in &self.policy.credentials {
            writeln!(out, "  {name}=<placeholder>")?;
        }
        Ok(())
    }

    fn write_sources(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "\nSources (every other rule is the launcher's own)")?;
        for rule in &self.sources {
            writeln!(out, "  {}", self.show(rule))?;
        }
        Ok(())
    }

    fn write_guarantees(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "\nGuarantees")?;
        for guarantee in Guarantee::ALL {
            let mechanism = guarantee.mechanism_in(&self.policy.sandbox);
            writeln!(
                out,
                "  {guarantee:9} {}",
                mechanism.unwrap_or("NOT ENFORCED")
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write_summary(out)?;
        self.write_files(out)?;
        self.write_guard(out)?;
        self.write_network(out)?;
        write!(out, "{}", self.policy.sandbox.limits)?;
        self.write_environment(out)?;
        self.write_sources(out)?;
        self.write_guarantees(out)
    }
}
