//! The policy for people, for programs, and as a digest.

use std::fmt;

use acpack_format::{Description, Digest, StoredPack, printable};
use serde::Serialize;
use serde_json::Value;

use super::{Grant, Guarantee, Policy};

/// Stands for the launch's own folder, whose name is random, so that equal policies have equal digests.
const LAUNCH: &str = "$LAUNCH";

#[derive(Serialize)]
pub struct Explanation<'a> {
    address: Digest,
    pack: &'a Description,
    digest: Digest,
    #[serde(rename = "policy")]
    portable: Value,
    #[serde(skip)]
    policy: &'a Policy,
}

impl Policy {
    fn portable_json(&self) -> String {
        let json = serde_json::to_string(self).expect("planning admits only UTF-8 paths");
        let scratch = Value::from(self.layout.scratch.to_string_lossy()).to_string();
        json.replace(scratch.trim_matches('"'), LAUNCH)
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self.portable_json().as_bytes())
    }

    pub fn explain<'a>(&'a self, pack: &'a StoredPack) -> Explanation<'a> {
        let portable = serde_json::from_str(&self.portable_json()).expect("it is still JSON");
        Explanation {
            address: pack.address,
            pack: &pack.description,
            digest: self.digest(),
            portable,
            policy: self,
        }
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            address,
            pack,
            digest,
            policy,
            ..
        } = self;
        let show = |text: &dyn fmt::Display| {
            printable(
                &text
                    .to_string()
                    .replace(&*policy.layout.scratch.to_string_lossy(), LAUNCH),
            )
        };
        writeln!(
            formatter,
            "Pack       {} {} {address}",
            pack.provider,
            show(&pack.version)
        )?;
        writeln!(formatter, "Mode       {}", policy.mode)?;
        writeln!(
            formatter,
            "Workspace  {}",
            show(&policy.workspace.display())
        )?;
        writeln!(formatter, "Policy     {digest}")?;

        writeln!(
            formatter,
            "\nFiles ({LAUNCH} is a private folder, removed at the end)"
        )?;
        let mut grants: Vec<&Grant> = policy.grants.iter().collect();
        grants.sort_by_key(|grant| grant.origin);
        for Grant {
            path,
            access,
            origin,
        } in grants
        {
            let (access, origin) = (
                fmt::from_fn(|out| access.serialize(out)),
                fmt::from_fn(|out| origin.serialize(out)),
            );
            writeln!(
                formatter,
                "  {access:7}{origin:14}{}",
                show(&path.display())
            )?;
        }
        for folder in &policy.private_mounts {
            writeln!(
                formatter,
                "  {:7}{:14}{} (new and empty)",
                "write",
                "private",
                folder.display()
            )?;
        }

        writeln!(formatter, "\nNetwork")?;
        policy
            .network
            .to_string()
            .lines()
            .try_for_each(|line| writeln!(formatter, "  {}", show(&line)))?;

        writeln!(formatter, "\nEnvironment (beside the proxy's variables)")?;
        policy
            .environment
            .iter()
            .try_for_each(|(name, value)| writeln!(formatter, "  {name}={}", show(value)))?;
        policy
            .credentials
            .iter()
            .try_for_each(|name| writeln!(formatter, "  {name}=<placeholder>"))?;

        writeln!(formatter, "\nGuarantees")?;
        Guarantee::ALL.into_iter().try_for_each(|guarantee| {
            writeln!(
                formatter,
                "  {guarantee:9} {}",
                guarantee.mechanism(policy.mode).unwrap_or("NOT ENFORCED")
            )
        })
    }
}
