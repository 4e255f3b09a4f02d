//! The gate's own permission requests, by which `--ask` asks about a host: which are sent, and how they read.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{
    message::Message,
    methods::PERMISSION,
    response::{Id, Part, own_line},
};
use crate::{
    policy::network::Destination,
    question::{Consent, Outcome, Withheld, settings_line},
};

/// How many questions may be open or refused between two prompts. Only the client can prompt, so the agent cannot flood it.
const MAX_QUESTIONS: usize = 8;
const ALLOW_ONCE: &str = "allow-once";
const ALLOW_FOR_LAUNCH: &str = "allow-for-launch";
const DENY: &str = "deny";

/// One question. Its id is also that of its tool call.
#[derive(Clone)]
pub struct Question {
    pub id: Id,
    pub session: String,
    pub destination: Destination,
}

#[derive(Default)]
pub struct Questions {
    open: BTreeMap<Id, (Destination, oneshot::Sender<Outcome>)>,
    /// What has been denied or left unanswered since the last prompt.
    refused: HashSet<Destination>,
}

impl Questions {
    /// Counts `question` as open, if it may be sent. Gives the way by which its outcome will come.
    pub fn open(&mut self, question: &Question) -> Result<oneshot::Receiver<Outcome>, Withheld> {
        if self.refused.contains(&question.destination) {
            return Err(Withheld::AskedAlready);
        }
        if self.open.len() + self.refused.len() >= MAX_QUESTIONS {
            return Err(Withheld::TooMany);
        }
        let (sender, outcome) = oneshot::channel();
        let waiting = (question.destination.clone(), sender);
        self.open.insert(question.id.clone(), waiting);
        Ok(outcome)
    }

    /// Ends the question `id`, unless it has ended already.
    pub fn settle(&mut self, id: &Id, outcome: Outcome) {
        let Some((destination, sender)) = self.open.remove(id) else {
            return;
        };
        if outcome.is_err() {
            self.refused.insert(destination);
        }
        let _ = sender.send(outcome);
    }

    pub fn note_prompt(&mut self) {
        self.refused.clear();
    }
}

/// Reads the client's answer. Whatever is not plainly an offered way to allow, denies.
pub fn read_answer(answer: &Message) -> Outcome {
    let selected = || {
        let outcome = answer.body.get("outcome").ok()?;
        if answer.part != Part::Result || outcome.string("outcome").ok()? != "selected" {
            return None;
        }
        outcome.string("optionId").ok()
    };
    match selected().as_deref() {
        Some(ALLOW_ONCE) => Ok(Consent::Once),
        Some(ALLOW_FOR_LAUNCH) => Ok(Consent::ForLaunch),
        _ => Err(Withheld::Denied),
    }
}

impl Question {
    /// The lines that announce the question's tool call, and ask about it.
    pub fn opening(&self) -> String {
        let Destination { host, port } = &self.destination;
        let call = json!({
            "toolCallId": self.id,
            "title": format!("acpack: let the agent connect to {}", self.destination),
            "kind": "fetch",
            "status": "pending",
            "rawInput": { "host": host, "port": port },
        });
        let option = |id, name, kind| json!({ "optionId": id, "name": name, "kind": kind });
        let options = [
            option(ALLOW_ONCE, "Allow once", "allow_once"),
            option(ALLOW_FOR_LAUNCH, "Allow for this launch", "allow_always"),
            option(DENY, "Deny", "reject_once"),
        ];
        let params = json!({ "sessionId": self.session, "toolCall": call, "options": options });
        let request = own_line(json!({ "id": self.id, "method": PERMISSION, "params": params }));
        self.update("tool_call", call) + &request
    }

    /// The lines that end the question's tool call, and withdraw the request if it is unanswered.
    pub fn closing(&self, outcome: Outcome) -> String {
        let mut lines = String::new();
        if outcome == Err(Withheld::Unanswered) {
            let params = json!({ "requestId": self.id });
            lines += &own_line(json!({ "method": "$/cancel_request", "params": params }));
        }
        let status = if outcome.is_ok() {
            "completed"
        } else {
            "failed"
        };
        let text = match outcome {
            Ok(_) => format!(
                "To allow it in every launch, put this in acpack's settings file: `{}`",
                settings_line(&self.destination)
            ),
            Err(withheld) => format!("The connection was refused, since {withheld}."),
        };
        let content = json!([{ "type": "content", "content": { "type": "text", "text": text } }]);
        let call = json!({ "toolCallId": self.id, "status": status, "content": content });
        lines + &self.update("tool_call_update", call)
    }

    fn update(&self, kind: &str, mut update: Value) -> String {
        update["sessionUpdate"] = kind.into();
        let params = json!({ "sessionId": self.session, "update": update });
        own_line(json!({ "method": "session/update", "params": params }))
    }
}
