use acpack_format::{Locations, Name, Pins, Status, Store, StoredPack, Target};
use anyhow::{Context, Result, bail};
use serde_json::json;

use super::{comparison::Comparison, options::writable_catalog, report::print_pins};
use crate::{
    build::build,
    diff::Change,
    fetch::Fetcher,
    lock::{self, Lock, summary},
    provider::{Provider, host_first},
    terminal,
    upgrade::{self, Review, Upgrade, Versions},
};

/// Try a provider's patches on another version and report what needs a look; with --accept, move to it
#[derive(clap::Args)]
pub struct Args {
    /// The provider
    name: Name,
    /// The version. For an npm package, a tag or a range will do [default: the newest]
    #[arg(value_name = "VERSION")]
    wanted: Option<String>,
    /// Rewrite the manifest, lock and build it, and show what changes in the pack
    #[arg(long)]
    accept: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

/// What accepting an upgrade gave.
struct Accepted {
    pins: Pins,
    /// `None` if the old pack cannot be had.
    comparison: Option<Comparison>,
}

impl Args {
    pub fn run(self, locations: &Locations) -> Result<()> {
        let name = &self.name;
        let failure = || format!("cannot upgrade {name}");
        writable_catalog(locations)?;
        let old = upgrade::load(&locations.catalog(), name)?;
        let fetcher = Fetcher::new(false)?;
        let versions =
            Versions::choose(&old, self.wanted.as_deref(), &fetcher).with_context(failure)?;
        if self.wanted.is_none() && versions.new == versions.old {
            if self.json {
                return self.print_json(&versions, &Review::default(), None);
            }
            return terminal::line(format!(
                "{name} is at {}, and the registry has nothing newer",
                versions.old
            ));
        }

        let mut upgrade = Upgrade::plan(&old, &versions, &fetcher).with_context(failure)?;
        if !self.json {
            terminal::line(format!("{name} {} -> {}", versions.old, versions.new))?;
            print_review(&upgrade.review)?;
        }
        let edits = upgrade.review.edits_needed();
        let mut accepted = None;
        if self.accept && edits == 0 {
            accepted = Some(accept(&mut upgrade, &old, &fetcher, locations)?);
        }
        if self.json {
            self.print_json(&versions, &upgrade.review, accepted.as_ref())?;
        } else if let Some(accepted) = &accepted {
            self.print_accepted(accepted)?;
        }
        if edits > 0 {
            bail!(
                "the catalog is as it was, since the upgrade needs an edit in {edits} of the places reported. Edit {}, \
                 leave its `version` as it is, and run this again",
                old.text.path.display()
            );
        }
        if accepted.is_none() {
            terminal::note(format!(
                "the catalog is as it was. To take this upgrade, run: {}",
                old.command(&format!("upgrade {name} {} --accept", versions.new))
            ));
            return Ok(());
        }
        terminal::note(format!(
            "the new pack has not been started. To check that it does, run: {}",
            old.command(&format!("probe {name}"))
        ));
        if old.manifest.status == Status::Qualified {
            terminal::note("its status is still qualified, which now speaks for the new version");
        }
        Ok(())
    }

    fn print_json(
        &self,
        versions: &Versions,
        review: &Review,
        accepted: Option<&Accepted>,
    ) -> Result<()> {
        let mut report = json!({
            "provider": self.name,
            "from": versions.old,
            "to": versions.new,
            "moved": review.moved,
            "findings": review.findings,
            "accepted": accepted.is_some(),
        });
        if let Some(Accepted { pins, comparison }) = accepted {
            report["targets"] = json!(pins.targets);
            report["diff"] = json!(comparison);
        }
        terminal::json(&report)
    }

    fn print_accepted(&self, accepted: &Accepted) -> Result<()> {
        terminal::line("")?;
        print_pins("locked", &self.name, &accepted.pins, false)?;
        if let Some(comparison) = &accepted.comparison {
            terminal::line("")?;
            comparison.print()?;
        }
        Ok(())
    }
}

fn accept(
    upgrade: &mut Upgrade,
    old: &Provider,
    fetcher: &Fetcher,
    locations: &Locations,
) -> Result<Accepted> {
    let store = locations.store()?;
    let old_lock = Lock::read(old)?;
    let target = host_first(old_lock.usual_targets(old))[0];
    // The old pack can be built only while the catalog still describes it.
    let old_pack = locked_pack(old, &old_lock, target, &store, fetcher);
    let pins = upgrade.accept(writable_catalog(locations)?)?;

    let new = Provider::load(&old.catalog, &old.name)?;
    lock::note_install_scripts(&new)?;
    let built = build(&new, target, &store, fetcher)
        .context("the catalog has the new version, but its pack cannot be built")?;
    let comparison = match old_pack {
        Ok(old_pack) => Some(Comparison::new(&old_pack, &built.pack, &old.catalog)?),
        Err(error) => {
            let mut summaries = old_lock.summaries;
            let before = summaries.remove(&target).map(|old| old.digests);
            let after = summary::digests(&built.closure);
            let changes = summary::differences(&before.unwrap_or_default(), &after);
            // The rest of such an error is advice on mending the old version.
            let cause = error.root_cause().to_string();
            let cause = cause.split([';', '\n']).next().unwrap_or_default();
            terminal::note(format!(
                "the old pack is not in the store and cannot be built ({cause}), so only the locks are compared:{}",
                terminal::listed(&changes)
            ));
            None
        }
    };
    Ok(Accepted { pins, comparison })
}

/// The pack that `lock` pins, from the store if the manifest has been edited since.
fn locked_pack(
    provider: &Provider,
    lock: &Lock,
    target: Target,
    store: &Store,
    fetcher: &Fetcher,
) -> Result<StoredPack> {
    let pin = lock
        .pins
        .targets
        .get(&target)
        .context("it was not locked")?;
    if let Ok(pack) = store.open(pin.address)
        && pack.verify().is_ok()
    {
        return Ok(pack);
    }
    Ok(build(provider, target, store, fetcher)?.pack)
}

fn print_review(review: &Review) -> Result<()> {
    for change in &review.moved {
        if let Change {
            name,
            from: Some(from),
            to: Some(to),
        } = change
        {
            terminal::line(format!("  {name}: {from} -> {to}"))?;
        }
    }
    if review.findings.is_empty() {
        terminal::line("")?;
        terminal::line("no patch or replacement needs a look")?;
    }
    for finding in &review.findings {
        let verdict = if finding.needs_edit {
            "NEEDS AN EDIT"
        } else {
            "review"
        };
        terminal::line("")?;
        terminal::line(format!("{verdict}: {}", finding.subject))?;
        for line in finding.message.lines() {
            terminal::line(format!("  {line}"))?;
        }
        for line in &finding.diff {
            terminal::line(format!("    {line}"))?;
        }
    }
    Ok(())
}
