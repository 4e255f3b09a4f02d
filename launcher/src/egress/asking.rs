//! Admitting a destination, by the rules or else by asking the user.

use std::sync::OnceLock;

use super::{
    failure::Failure,
    resolver::means_this_machine,
    shared_rules::{SharedRules, with_named},
    shared_work::SharedWork,
};
use crate::{
    notice::{Notice, Notify},
    policy::network::{Destination, Rules},
    question::{Ask, Consent, Outcome, Withheld, settings_line},
};

pub struct Admission {
    rules: SharedRules,
    notify: Notify,
    /// Set once the gate runs.
    ask: OnceLock<Ask>,
    questions: SharedWork<Destination, Outcome>,
}

impl Admission {
    pub fn new(rules: SharedRules, notify: Notify) -> Self {
        Self {
            rules,
            notify,
            ask: OnceLock::new(),
            questions: SharedWork::new(),
        }
    }

    pub fn ask_with(&self, ask: Ask) {
        self.ask.get_or_init(|| ask);
    }

    /// Nothing is looked up before this has returned, since a lookup would already carry a name out.
    pub async fn admit(&self, destination: &Destination) -> Result<(), Failure> {
        let rules = self.rules.current();
        let Err(denial) = rules.admit(destination) else {
            return Ok(());
        };
        if !is_worth_asking(&rules, destination) {
            return Err(denial.into());
        }
        let outcome = match self.ask.get() {
            Some(ask) => {
                let question = self.question(ask.clone(), destination.clone());
                self.questions.outcome(destination, question).await
            }
            None => Err(Withheld::NoSession),
        };
        let Err(withheld) = outcome else {
            return Ok(());
        };
        let host = destination.allowed_by();
        Err(Failure::denied(format_args!(
            "{host} is not an allowed host, and {withheld}; --allow-host {host} would allow it"
        )))
    }

    /// Asks, and makes the answer take effect even if the connection that raised the question has given up.
    fn question(
        &self,
        ask: Ask,
        destination: Destination,
    ) -> impl Future<Output = Outcome> + use<> {
        let rules = self.rules.clone();
        let notify = self.notify.clone();
        async move {
            let consent = ask(destination.clone()).await?;
            match consent {
                Consent::Once => rules.name_for_addresses(&destination),
                Consent::ForLaunch => rules.allow_named(destination.allowed_by()),
            }
            notify(Notice::HostAllowed {
                host: destination.to_string(),
                once: consent == Consent::Once,
                setting: settings_line(&destination),
            });
            Ok(consent)
        }
    }
}

/// No answer opens this machine or a forbidden address, so there is no question about one that is plainly such.
pub fn is_worth_asking(rules: &Rules, destination: &Destination) -> bool {
    if !rules.ask || means_this_machine(&destination.host) {
        return false;
    }
    // Many vendors serve their API on further ports, where a tunnel would take a stranger's key.
    if rules.credentials().guards_only_other_ports(destination) {
        return false;
    }
    match destination.host.parse() {
        Ok(address) => with_named(rules, destination)
            .admit_address(destination, address)
            .is_ok(),
        Err(_is_a_name) => true,
    }
}
