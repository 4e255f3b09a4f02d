//! Keeps a host from handing a real value back to the agent, in an error, a redirect or an echo.

use std::sync::Arc;

use bytes::Bytes;
use hyper::header::{HeaderMap, HeaderValue};
use memchr::{memchr_iter, memmem};

use crate::credentials::{Bound, Form, Value};

/// The end of a piece is held back once it matches this many secret bytes. Holding a shorter match would stall
/// a stream by chance, and would let the agent confirm guesses at the value one byte at a time.
const SIGNIFICANT_BYTES: usize = 8;

/// Overwrites real values with as many `*`, so that lengths and framing stay right.
#[derive(Clone)]
pub struct Mask {
    credentials: Vec<Arc<Bound>>,
    /// Values that are masked even after their credential has forgotten them.
    kept: Vec<Arc<Value>>,
    /// The end of the stream so far, where that could be the start of a value.
    tail: Vec<u8>,
    /// How much of `tail` has been passed on already.
    passed: usize,
}

impl Mask {
    pub fn new(credentials: Vec<Arc<Bound>>) -> Self {
        Self {
            credentials,
            kept: Vec::new(),
            tail: Vec::new(),
            passed: 0,
        }
    }

    /// Masks a value that the request carried, however often it is replaced before the answer ends.
    pub fn keep(&mut self, value: Arc<Value>) {
        self.kept.push(value);
    }

    /// Whether there is no credential to look for.
    pub fn is_empty(&self) -> bool {
        self.credentials.is_empty() && self.kept.is_empty()
    }

    pub fn headers(&self, headers: &mut HeaderMap) {
        let values = self.values();
        let forms = forms(&values);
        for field in headers.values_mut() {
            if let Some(masked) = overwritten(field.as_bytes(), &forms) {
                *field = HeaderValue::from_bytes(&masked)
                    .expect("a star may stand anywhere in a header");
            }
        }
    }

    pub fn text(&self, text: &str) -> String {
        match overwritten(text.as_bytes(), &forms(&self.values())) {
            Some(masked) => String::from_utf8(masked).expect("only ASCII was overwritten"),
            None => text.to_owned(),
        }
    }

    /// Takes the next piece of a stream, and gives what may be passed on now.
    pub fn push(&mut self, piece: Bytes) -> Bytes {
        let text = if self.tail.is_empty() {
            piece
        } else {
            [&self.tail[..], &piece].concat().into()
        };
        let values = self.values();
        let forms = forms(&values);
        let text = match overwritten(&text, &forms) {
            Some(masked) => Bytes::from(masked),
            None => text,
        };

        // The last `held` bytes wait for the next piece. The last `remembered` bytes include those, and are searched
        // again together with the next piece.
        let mut held = 0;
        let mut remembered = 0;
        for form in forms {
            held = held.max(suspect_suffix_len(&text, form));
            remembered = remembered.max(matching_suffix_len(&text, form.text));
        }
        remembered = remembered.max(held);

        let ready_end = self.passed.max(text.len() - held);
        let ready = text.slice(self.passed..ready_end);
        let tail_start = text.len() - remembered;
        self.tail = text[tail_start..].to_vec();
        self.passed = ready_end.saturating_sub(tail_start);
        ready
    }

    /// Ends the stream. What was held back may be a value cut short, so it is overwritten too.
    pub fn finish(&mut self) -> Bytes {
        let held = self.tail.len() - self.passed;
        self.tail.clear();
        self.passed = 0;
        vec![b'*'; held].into()
    }

    pub fn holds_nothing(&self) -> bool {
        self.tail.len() == self.passed
    }

    /// The values as they are now, since one may be replaced while a stream runs.
    fn values(&self) -> Vec<Arc<Value>> {
        let mut values = Vec::new();
        for credential in &self.credentials {
            values.append(&mut credential.recent());
        }
        for kept in &self.kept {
            if !values.iter().any(|value| Arc::ptr_eq(value, kept)) {
                values.push(kept.clone());
            }
        }
        values
    }
}

/// The forms of `values` that are overwritten.
fn forms(values: &[Arc<Value>]) -> Vec<Form<'_>> {
    let forms = values.iter().flat_map(|value| value.forms());
    forms.filter(|form| !could_be_prose(form.text)).collect()
}

/// A copy of `text` with each whole form overwritten, or `None` if it holds none.
fn overwritten(text: &[u8], forms: &[Form]) -> Option<Vec<u8>> {
    let mut masked = None;
    for form in forms {
        for start in memmem::find_iter(text, form.text) {
            let copy = masked.get_or_insert_with(|| text.to_vec());
            copy[start..start + form.text.len()].fill(b'*');
        }
    }
    masked
}

/// A gateway that needs no key is given one such as `none` or `anything`. Masking that would damage the model's text.
fn could_be_prose(value: &[u8]) -> bool {
    value.len() < SIGNIFICANT_BYTES
        || (value.len() < 2 * SIGNIFICANT_BYTES && value.iter().all(u8::is_ascii_alphabetic))
}

/// The length of the longest end of `text` that `value` starts with.
fn matching_suffix_len(text: &[u8], value: &[u8]) -> usize {
    let end = &text[text.len().saturating_sub(value.len() - 1)..];
    memchr_iter(value[0], end)
        .find(|&start| value.starts_with(&end[start..]))
        .map_or(0, |start| end.len() - start)
}

/// The length of the longest end of `text` that opens as the value does, and is one word too short to be all of it.
///
/// The bytes after the opening are not compared. Openings can be known, as `sk-svcacct-` or a JWT's header is, and
/// an agent that has a host echo its guesses would learn the rest from which of them are held.
fn suspect_suffix_len(text: &[u8], form: Form) -> usize {
    let value = form.text;
    let Some(opening) = value.get(..form.public_bytes + SIGNIFICANT_BYTES) else {
        return 0;
    };
    let ends_word =
        |byte: &u8| (*byte == b'"' || !byte.is_ascii_graphic()) && !value.contains(byte);
    let end = &text[text.len().saturating_sub(value.len() - 1)..];
    let word = end.rsplit(ends_word).next().unwrap_or_default();
    memmem::find(word, opening).map_or(0, |start| word.len() - start)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "sk-s0123456789abcdefghij";

    fn mask(value: &str) -> Mask {
        let bound = Bound::new(&"KEY".parse().unwrap(), value, &["sk-".into()]).unwrap();
        Mask::new(vec![Arc::new(bound)])
    }

    #[test]
    fn however_a_stream_is_cut_only_the_value_changes_and_little_of_it_shows() {
        let text = format!("sk-s012 sk-s0123456789abX s{KEY}{KEY} end");
        let hidden = text.replace(KEY, &"*".repeat(KEY.len()));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut mask = mask(KEY);
            let mut rest = Bytes::from(text.clone());
            let mut seen = Vec::new();
            while !rest.is_empty() {
                let size = random.usize(..=rest.len().min(30));
                seen.extend(mask.push(rest.split_to(size)));
            }
            seen.extend(mask.finish());
            let seen = String::from_utf8(seen).unwrap();
            assert_eq!(seen.len(), text.len());
            assert!(
                seen.bytes()
                    .zip(text.bytes().zip(hidden.bytes()))
                    .all(|(byte, (a, b))| byte == a || byte == b)
            );
            assert_eq!(
                seen.matches(&KEY[..3 + SIGNIFICANT_BYTES]).count(),
                1,
                "{seen}"
            );
            assert!(!seen.contains('j'), "{seen}");
        }
    }

    #[test]
    fn an_echoed_guess_fares_the_same_right_or_wrong() {
        for guess in [
            "sk-svcacct-9",
            "sk-svcacct-0",
            "sk-svcacct-9f3a",
            "sk-svcacct-9f30",
        ] {
            let mut mask = mask("sk-svcacct-9f3a07c1e5b2d846");
            assert_eq!(mask.push(guess.into()), "");
            assert_eq!(mask.clone().finish(), "*".repeat(guess.len()));
            assert_eq!(mask.push("\"}".into()), format!("{guess}\"}}"));
        }
    }

    #[test]
    fn a_running_stream_hides_new_values_and_the_one_that_its_request_carried() {
        let mut mask = mask(KEY);
        let bound = mask.credentials[0].clone();
        mask.keep(bound.current());
        for number in 0..20 {
            let value = format!("sk-{number:020}");
            bound.replace(crate::secret::Secret::new("KEY", &value).unwrap());
            let seen = mask.push(format!("{KEY}{value} ").into());
            assert_eq!(seen, "*".repeat(KEY.len() + value.len()) + " ");
        }
        assert_eq!(bound.recent().len(), 8);
    }

    #[test]
    fn a_chance_likeness_is_neither_delayed_nor_changed() {
        assert_eq!(mask(KEY).push("task-s".into()), "task-s");
        assert_eq!(mask("anything").push("ask anything".into()), "ask anything");
    }
}
