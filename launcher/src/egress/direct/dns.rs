//! Just enough DNS to answer one question about one name (RFC 1035).

use std::net::Ipv4Addr;

/// Longer queries are cut to this, which holds any question.
pub const MAX_QUERY_BYTES: usize = 512;

const HEADER_BYTES: usize = 12;
const MAX_LABEL_BYTES: usize = 63;
const MAX_NAME_BYTES: usize = 255;
/// The type and class of a question for an IPv4 address.
const INTERNET_ADDRESS: [u8; 4] = [0, 1, 0, 1];
const SECONDS_TO_LIVE: u32 = 3600;

// In the header's third byte.
const IS_RESPONSE: u8 = 0x80;
const OPERATION: u8 = 0x78;
const IS_AUTHORITATIVE: u8 = 0x04;
const RECURSION_DESIRED: u8 = 0x01;
// In its fourth.
const RECURSION_AVAILABLE: u8 = 0x80;
const NO_SUCH_NAME: u8 = 3;

pub struct Query<'a> {
    header: &'a [u8; HEADER_BYTES],
    /// The name, type and class, as they were sent.
    question: &'a [u8],
    /// The labels, with dots between them.
    pub name: String,
}

impl<'a> Query<'a> {
    /// Gives `None` for anything but a standard query with one question. What follows the question is ignored.
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let (header, body) = message.split_first_chunk::<HEADER_BYTES>()?;
        if header[2] & (IS_RESPONSE | OPERATION) != 0 || header[4..6] != [0, 1] {
            return None;
        }
        let mut labels = Vec::new();
        let mut read = 0;
        loop {
            let length = usize::from(*body.get(read)?);
            let label = body.get(read + 1..read + 1 + length)?;
            read += 1 + length;
            // A greater length is a pointer to an earlier name, and the first name has none to point to.
            if length > MAX_LABEL_BYTES || read > MAX_NAME_BYTES || label.contains(&b'.') {
                return None;
            }
            if label.is_empty() {
                break;
            }
            labels.push(String::from_utf8_lossy(label));
        }
        Some(Self {
            header,
            question: body.get(..read + INTERNET_ADDRESS.len())?,
            name: labels.join("."),
        })
    }

    /// The response, for a name that has only this address, or that does not exist.
    pub fn answer(&self, address: Option<Ipv4Addr>) -> Vec<u8> {
        let has_record = address.is_some() && self.question.ends_with(&INTERNET_ADDRESS);
        let status = if address.is_some() { 0 } else { NO_SUCH_NAME };
        let mut message = self.header[..2].to_vec();
        message.push(IS_RESPONSE | IS_AUTHORITATIVE | self.header[2] & RECURSION_DESIRED);
        message.push(RECURSION_AVAILABLE | status);
        // The counts of questions, answers, and the two other sections.
        message.extend([0, 1, 0, has_record.into(), 0, 0, 0, 0]);
        message.extend(self.question);
        if has_record && let Some(address) = address {
            // A pointer to the name in the question.
            message.extend([0xc0, 12]);
            message.extend(INTERNET_ADDRESS);
            message.extend(SECONDS_TO_LIVE.to_be_bytes());
            message.extend(4u16.to_be_bytes());
            message.extend(address.octets());
        }
        message
    }
}
