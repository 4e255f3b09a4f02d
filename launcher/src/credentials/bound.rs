//! A credential that has a value.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use acpack_format::profile::Variable;

use super::value::Value;
use crate::{random, refusal::Refusal, secret::Secret};

/// Answers are searched for each value that is kept, so their number needs a limit.
const MAX_KEPT_VALUES: usize = 8;

pub struct Bound {
    pub name: Variable,
    /// What the agent finds in the variable. It is new at each launch and opens nothing outside it.
    pub placeholder: String,
    prefixes: Vec<String>,
    /// The current value, and then those that it replaced.
    values: Mutex<VecDeque<Arc<Value>>>,
}

impl Bound {
    /// `prefixes` are the public beginnings that such a value may have. The placeholder keeps the value's own.
    pub fn new(name: &Variable, value: &str, prefixes: &[String]) -> Result<Self, Refusal> {
        let value = Value::new(Secret::new(name.as_str(), value)?, prefixes);
        let random = random::hex::<20>()?;
        let prefix = value.public_prefix();
        Ok(Self {
            name: name.clone(),
            placeholder: format!("{prefix}acpack{random}"),
            prefixes: prefixes.to_vec(),
            values: Mutex::new([Arc::new(value)].into()),
        })
    }

    /// The value for a request that starts now.
    pub fn current(&self) -> Arc<Value> {
        self.values.lock().expect("no holder panics")[0].clone()
    }

    /// The current value and the latest of those that it replaced.
    pub fn recent(&self) -> Vec<Arc<Value>> {
        let values = self.values.lock().expect("no holder panics");
        values.iter().cloned().collect()
    }

    pub fn replace(&self, secret: Secret) {
        let mut values = self.values.lock().expect("no holder panics");
        // A value that is given again must not push the others out.
        let earlier = values
            .iter()
            .position(|value| value.secret().expose() == secret.expose());
        let value = match earlier.and_then(|index| values.remove(index)) {
            Some(value) => value,
            None => Arc::new(Value::new(secret, &self.prefixes)),
        };
        values.push_front(value);
        values.truncate(MAX_KEPT_VALUES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_8_values_are_kept_and_a_repeated_one_counts_once() {
        let bound = Bound::new(&"KEY".parse().unwrap(), "a", &[]).unwrap();
        for value in "b c d e f g h i i c".split(' ') {
            bound.replace(Secret::new("KEY", value).unwrap());
        }
        let recent = bound.recent();
        let kept: String = recent.iter().map(|value| value.secret().expose()).collect();
        assert_eq!(kept, "cihgfedb");
    }
}
