//! A strict JSON reader that copies nothing, and notices what other readers could take differently.
//!
//! The usual libraries hide just those things: they let the last of two equal keys win, and unescape every string.

use std::{
    borrow::Cow,
    hash::{BuildHasher, RandomState},
};

use super::json::{Json, Member, unquote};

pub const MAX_DEPTH: usize = 512;
/// The most keys that an object and those around it may have together.
pub const MAX_KEYS: usize = 1 << 20;
/// A message and its `params` keep their members, so that one pass serves the frequent decisions.
const KEPT_DEPTH: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the line is not JSON in UTF-8; send one JSON-RPC message a line")]
    Malformed,
    #[error(
        "the message nests deeper than {MAX_DEPTH} levels, or has an object of more than {MAX_KEYS} keys"
    )]
    TooComplex,
}

pub struct Scanned<'a> {
    pub json: Json<'a>,
    /// Some object has the same key twice.
    pub repeats_key: bool,
    /// The same value, spelled so that all readers agree on it, if the text was not.
    pub respelled: Option<String>,
}

/// Reads one value. Only its last byte may be a line feed.
pub fn scan(text: &str) -> Result<Scanned<'_>, Unreadable> {
    let mut scanner = Scanner::new(text);
    let json = scanner.value(0)?;
    scanner.skip_space();
    if scanner.at < text.len() {
        return Err(Unreadable::Malformed);
    }
    let respelled = (scanner.copied > 0).then(|| scanner.respelled + &text[scanner.copied..]);
    Ok(Scanned {
        json,
        repeats_key: scanner.repeats_key,
        respelled,
    })
}

/// The members that an object begins with, for text that is cut short or goes wrong later.
pub fn leading_members(text: &str) -> Json<'_> {
    let mut scanner = Scanner::new(text);
    let mut members = Vec::new();
    if scanner.take(b'{') {
        while let Ok(member) = scanner.member(1)
            && scanner.take(b',')
        {
            members.push(member);
        }
    }
    Json {
        text: "{",
        members: Some(members),
    }
}

#[derive(Default)]
struct Scanner<'a> {
    text: &'a str,
    /// The offset of the next byte to read.
    at: usize,
    /// How many keys are in memory, which [`MAX_KEYS`] limits.
    keys: usize,
    repeats_key: bool,
    /// `text[..copied]` with its replacements.
    respelled: String,
    copied: usize,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    fn value(&mut self, depth: usize) -> Result<Json<'a>, Unreadable> {
        self.skip_space();
        let start = self.at;
        let mut members = None;
        match self.peek() {
            Some(b'{' | b'[') if depth == MAX_DEPTH => return Err(Unreadable::TooComplex),
            Some(b'{') => members = self.object(depth + 1)?,
            Some(b'[') => self.list(b']', |scanner| scanner.item(depth + 1))?,
            Some(b'"') => self.string()?,
            Some(b'-' | b'0'..=b'9') => self.number()?,
            _ => self.literal()?,
        }
        Ok(Json {
            text: &self.text[start..self.at],
            members,
        })
    }

    fn literal(&mut self) -> Result<(), Unreadable> {
        for word in ["true", "false", "null"] {
            if self.rest().starts_with(word.as_bytes()) {
                self.at += word.len();
                return Ok(());
            }
        }
        Err(Unreadable::Malformed)
    }

    /// Reads an object, and gives its members if it lies within [`KEPT_DEPTH`].
    fn object(&mut self, depth: usize) -> Result<Option<Vec<Member<'a>>>, Unreadable> {
        let mut members = Vec::new();
        self.list(b'}', |scanner| {
            members.push(scanner.member(depth)?);
            Ok(())
        })?;
        self.repeats_key |= has_repeat(members.iter().map(|member| unquote(member.key)));
        if depth <= KEPT_DEPTH {
            return Ok(Some(members));
        }
        self.keys -= members.len();
        Ok(None)
    }

    /// Reads an item of an array. Its members are not kept, so its keys stop counting once it is read.
    fn item(&mut self, depth: usize) -> Result<(), Unreadable> {
        let keys = self.keys;
        self.value(depth)?;
        self.keys = keys;
        Ok(())
    }

    fn member(&mut self, depth: usize) -> Result<Member<'a>, Unreadable> {
        self.keys += 1;
        if self.keys > MAX_KEYS {
            return Err(Unreadable::TooComplex);
        }
        self.skip_space();
        let start = self.at;
        require(self.peek() == Some(b'"'))?;
        self.string()?;
        let key = &self.text[start..self.at];
        require(self.take(b':'))?;
        Ok(Member {
            key,
            value: self.value(depth)?,
        })
    }

    fn list(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<(), Unreadable>,
    ) -> Result<(), Unreadable> {
        self.at += 1;
        if self.take(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.take(b',') {
                return require(self.take(close));
            }
        }
    }

    fn string(&mut self) -> Result<(), Unreadable> {
        self.at += 1;
        loop {
            let rest = self.rest();
            let run_len = memchr::memchr2(b'"', b'\\', rest).ok_or(Unreadable::Malformed)?;
            let run = &rest[..run_len];
            // Unlike `any`, a fold has no early exit, so the compiler can check many bytes at a time.
            let has_unusual_byte = run
                .iter()
                .fold(false, |found, byte| found | !(b' '..0x80).contains(byte));
            if has_unusual_byte {
                self.unusual_run(run)?;
            }
            self.at += run.len() + 1;
            if self.text.as_bytes()[self.at - 1] == b'"' {
                return Ok(());
            }
            self.escape()?;
        }
    }

    /// Refuses control characters in a run of a string, and respells Unicode's line separators: Python's `splitlines`
    /// and Node's `readline`, among others, end a line at them.
    fn unusual_run(&mut self, run: &[u8]) -> Result<(), Unreadable> {
        require(run.iter().fold(true, |plain, &byte| plain & (byte >= b' ')))?;
        for offset in memchr::memchr2_iter(0xc2, 0xe2, run) {
            match run[offset..] {
                [0xc2, 0x85, ..] => self.respell(self.at + offset, 2, r"\u0085"),
                [0xe2, 0x80, 0xa8, ..] => self.respell(self.at + offset, 3, r"\u2028"),
                [0xe2, 0x80, 0xa9, ..] => self.respell(self.at + offset, 3, r"\u2029"),
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Result<(), Unreadable> {
        if self.take_any(br#""\/bfnrt"#) {
            return Ok(());
        }
        let start = self.at - 1;
        self.at = start + 6;
        let unit = self.code_unit(start).ok_or(Unreadable::Malformed)?;
        let next_unit = self.code_unit(self.at);
        match (unit, next_unit) {
            // A whole surrogate pair.
            (0xd800..0xdc00, Some(0xdc00..0xe000)) => self.at += 6,
            // Half a pair, as JavaScript leaves when it cuts text. Readers keep, drop, replace or refuse it.
            (0xd800..0xe000, _) => self.respell(start, 6, r"\ufffd"),
            _ => {}
        }
        Ok(())
    }

    /// The UTF-16 code unit of the `\uXXXX` escape at the offset `at`, if one is there.
    fn code_unit(&self, at: usize) -> Option<u32> {
        let digits = self.text.as_bytes().get(at..at + 6)?.strip_prefix(br"\u")?;
        let mut unit = 0;
        for &digit in digits {
            unit = unit * 16 + char::from(digit).to_digit(16)?;
        }
        Some(unit)
    }

    fn number(&mut self) -> Result<(), Unreadable> {
        self.take_any(b"-");
        if !self.take_any(b"0") {
            self.digits()?;
        }
        if self.take_any(b".") {
            self.digits()?;
        }
        if self.take_any(b"eE") {
            self.take_any(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<(), Unreadable> {
        let count = self
            .rest()
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        self.at += count;
        require(count > 0)
    }

    fn skip_space(&mut self) {
        while let Some(byte @ (b' ' | b'\t' | b'\n' | b'\r')) = self.peek() {
            // A carriage return is a space to JSON, but many line readers start another message after it.
            if byte == b'\r' {
                self.respell(self.at, 1, "");
            }
            self.at += 1;
        }
    }

    fn respell(&mut self, at: usize, length: usize, replacement: &str) {
        self.respelled.push_str(&self.text[self.copied..at]);
        self.respelled.push_str(replacement);
        self.copied = at + length;
    }

    /// Takes `byte` if it comes next after any space.
    fn take(&mut self, byte: u8) -> bool {
        self.skip_space();
        self.take_any(&[byte])
    }

    fn take_any(&mut self, bytes: &[u8]) -> bool {
        let found = self.peek().is_some_and(|next| bytes.contains(&next));
        self.at += usize::from(found);
        found
    }

    fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }
}

fn require(condition: bool) -> Result<(), Unreadable> {
    if condition {
        Ok(())
    } else {
        Err(Unreadable::Malformed)
    }
}

/// Whether any name comes twice.
///
/// This compares keyed hashes: the sender cannot aim for a collision, and one by chance would only refuse a message.
pub fn has_repeat<'a>(names: impl Iterator<Item = Cow<'a, str>>) -> bool {
    let hasher = RandomState::new();
    let mut hashes: Vec<u64> = names.map(|name| hasher.hash_one(name)).collect();
    hashes.sort_unstable();
    hashes.windows(2).any(|pair| pair[0] == pair[1])
}
