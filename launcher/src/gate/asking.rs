//! Puts a question to the client, and waits for its answer.

use std::time::Duration;

use tokio::time::timeout;

use super::{
    pumps::{Answer, Pumps},
    questions::Question,
    response::Id,
};
use crate::{
    policy::network::Destination,
    question::{Outcome, Withheld},
};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);

/// This runs on the proxy's thread, so it never waits for the client to read.
pub async fn ask(pumps: &Pumps, destination: Destination) -> Outcome {
    let session = pumps.connection().current_session().map(str::to_owned);
    let question = Question {
        id: Id::new_own().ok_or(Withheld::Unanswered)?,
        session: session.ok_or(Withheld::NoSession)?,
        destination,
    };
    let answer = pumps.questions().open(&question)?;
    let send = |lines| pumps.client.answers.try_send(Answer::Lines(lines)).is_ok();
    let mut outcome = Err(Withheld::Unanswered);
    if send(question.opening())
        && let Ok(Ok(answered)) = timeout(ANSWER_TIMEOUT, answer).await
    {
        outcome = answered;
    }
    pumps.questions().settle(&question.id, outcome);
    send(question.closing(outcome));
    outcome
}
