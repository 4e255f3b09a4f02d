//! The launcher's section in a file of instructions, which the agent may write in too.

use acpack_format::Digest;

const BEGIN: &str = "<!-- acpack rewrites this part at each launch. Write below its end: ";
const DIGEST_DIGITS: usize = 16;

/// `text` between two marks. They hold its digest, so no text can end the section early, and a change to it shows.
pub fn section(text: &str) -> String {
    let digest = short_digest(text);
    format!("{BEGIN}{digest} -->\n{text}{}", end_mark(&digest))
}

fn short_digest(text: &str) -> String {
    Digest::of(text.as_bytes()).hex()[..DIGEST_DIGITS].to_owned()
}

fn end_mark(digest: &str) -> String {
    format!("<!-- end of acpack's part: {digest} -->\n")
}

/// What stands around the launcher's section, and whether that is all that others wrote.
pub fn without_section(stored: &str) -> (String, bool) {
    let Some((before, rest)) = stored.split_once(BEGIN) else {
        return (stored.to_owned(), true);
    };
    let (digest, rest) = rest.split_once(" -->\n").unwrap_or_default();
    let Some((text, after)) = rest.split_once(&end_mark(digest)) else {
        return (before.to_owned(), false);
    };
    let is_intact = short_digest(text) == digest;
    (format!("{before}{after}"), is_intact)
}
