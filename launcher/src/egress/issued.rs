//! The tokens that vendors gave this launch in exchange for its credentials.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use acpack_format::profile::Variable;
use serde_json::{Map, Value};

use crate::policy::network::carriers;

const MAX_TOKENS: usize = 256;
const MAX_ANSWER_BYTES: usize = 256 << 10;

struct Token {
    text: String,
    credential: Variable,
}

/// The tokens, with the one that was issued or used last at the front.
#[derive(Clone, Default)]
pub struct IssuedTokens(Arc<Mutex<VecDeque<Token>>>);

impl IssuedTokens {
    /// The credential in exchange for which `text` was issued.
    pub fn credential_of(&self, text: &str) -> Option<Variable> {
        let mut tokens = self.0.lock().expect("no holder panics");
        let index = tokens.iter().position(|token| token.text == text)?;
        let token = tokens.remove(index)?;
        let credential = token.credential.clone();
        tokens.push_front(token);
        Some(credential)
    }

    /// `text` with each token overwritten.
    pub fn hidden_in(&self, mut text: String) -> String {
        for token in self.0.lock().expect("no holder panics").iter() {
            if text.contains(&token.text) {
                text = text.replace(&token.text, &"*".repeat(token.text.len()));
            }
        }
        text
    }

    /// Starts to read an answer in which a vendor gives tokens for `credential`.
    pub fn exchange(&self, credential: Variable) -> Exchange {
        Exchange {
            tokens: self.clone(),
            credential,
            answer: Vec::new(),
        }
    }

    fn add(&self, token: Token) {
        let mut tokens = self.0.lock().expect("no holder panics");
        tokens.push_front(token);
        tokens.truncate(MAX_TOKENS);
    }
}

pub struct Exchange {
    tokens: IssuedTokens,
    credential: Variable,
    answer: Vec<u8>,
}

impl Exchange {
    /// Takes the next piece of the answer before the agent does, so that a token is known by the time it is used.
    pub fn read(&mut self, piece: &[u8]) {
        let room = MAX_ANSWER_BYTES - self.answer.len();
        if room == 0 {
            return;
        }
        self.answer.extend(&piece[..piece.len().min(room)]);
        let Ok(members) = serde_json::from_slice::<Map<String, Value>>(&self.answer) else {
            return;
        };
        self.answer.clear();
        for (name, value) in members {
            if let Value::String(text) = value
                && !text.is_empty()
                && carriers::parameter_authenticates(&name)
            {
                let credential = self.credential.clone();
                self.tokens.add(Token { text, credential });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn issue(tokens: &IssuedTokens, answer: Value) {
        let mut exchange = tokens.exchange("KEY".parse().unwrap());
        exchange.read(answer.to_string().as_bytes());
    }

    #[test]
    fn the_256_tokens_that_were_issued_or_used_last_are_kept() {
        let tokens = IssuedTokens::default();
        for number in 0..256 {
            issue(&tokens, json!({ "token": number.to_string() }));
        }
        assert!(tokens.credential_of("0").is_some());
        issue(&tokens, json!({ "token": "one more" }));
        assert!(tokens.credential_of("1").is_none());
        for kept in ["0", "2", "one more"] {
            assert!(tokens.credential_of(kept).is_some(), "{kept}");
        }
    }

    #[test]
    fn an_answer_over_256_kibibytes_gives_no_token() {
        let tokens = IssuedTokens::default();
        for (token, padding) in [("within", 255 << 10), ("over", 256 << 10)] {
            issue(
                &tokens,
                json!({ "token": token, "padding": " ".repeat(padding) }),
            );
        }
        assert!(tokens.credential_of("within").is_some());
        assert!(tokens.credential_of("over").is_none());
    }
}
