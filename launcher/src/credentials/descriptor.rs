//! Reading the JSON objects on `--credentials-fd`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Value, error::Category, value::RawValue};

use crate::{
    refusal::{Code, Refusal},
    sys::blocking::BlockingFd,
};

const MAX_OBJECT_BYTES: u64 = 1 << 20;
const MAX_SILENCE: Duration = Duration::from_secs(30);

/// Names with their values.
pub type Object = BTreeMap<String, Value>;

pub struct Descriptor {
    reader: BufReader<TimeoutReader>,
    /// The last object broke off, so the rest of its line is of no use.
    is_within_bad_line: bool,
}

impl Descriptor {
    /// Reads the first object, which a launch waits for.
    pub fn open(file: File) -> Result<(Self, Object), Refusal> {
        let reader = BufReader::new(TimeoutReader {
            file: BlockingFd(file),
            has_time_limit: true,
        });
        let mut descriptor = Self {
            reader,
            is_within_bad_line: false,
        };
        let object = descriptor.read_object()?;
        descriptor.reader.get_mut().has_time_limit = false;
        Ok((descriptor, object))
    }

    /// Waits for a further object. Gives `None` once no more can come.
    pub fn next_object(&mut self) -> Option<Result<Object, Refusal>> {
        if self.is_within_bad_line {
            self.reader.skip_until(b'\n').ok()?;
        }
        while self.reader.fill_buf().ok()?.first()?.is_ascii_whitespace() {
            self.reader.consume(1);
        }
        Some(self.read_object())
    }

    /// Stops at the closing brace, since the caller may leave its end of a pipe open.
    fn read_object(&mut self) -> Result<Object, Refusal> {
        let unreadable = |cause: io::Error| {
            Code::DescriptorInvalid.because(format!("cannot read --credentials-fd: {cause}"))
        };
        let byte_order_mark = "\u{feff}".as_bytes();
        let opening = self.reader.fill_buf().map_err(unreadable)?;
        if opening.starts_with(byte_order_mark) {
            self.reader.consume(byte_order_mark.len());
        }
        let limited = self.reader.by_ref().take(MAX_OBJECT_BYTES);
        // Read as a map, a broken object would make the parser look ahead, and take the start of the next one.
        let text =
            Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(limited));
        // At column 0, the parser has taken the line's end already.
        self.is_within_bad_line = text.as_ref().is_err_and(|error| error.column() != 0);
        let object = text.and_then(|text| serde_json::from_str(text.get()));
        // The parser's own message is left out, since it quotes what it found, which may be a value.
        object.map_err(|error| {
            let fault = match error.classify() {
                Category::Io => return unreadable(error.into()),
                Category::Eof => "it ends early or is over 1 MiB".to_owned(),
                Category::Syntax | Category::Data => {
                    format!("see line {}, column {}", error.line(), error.column())
                }
            };
            let form = r#"a JSON object such as {"NAME": "value"}"#;
            Code::CredentialInvalid
                .because(format_args!("--credentials-fd must carry {form}: {fault}"))
        })
    }
}

/// A reader that can give up on a writer that stays silent.
struct TimeoutReader {
    file: BlockingFd<File>,
    has_time_limit: bool,
}

impl Read for TimeoutReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_time_limit && self.file.stays_silent_for(MAX_SILENCE) {
            let seconds = MAX_SILENCE.as_secs();
            return Err(io::Error::other(format!(
                "nothing came for {seconds} s; write the whole object"
            )));
        }
        self.file.read(buffer)
    }
}
