//! The patterns of `includeIf`.

/// Git's patterns, without character classes: `**` crosses a `/`, and `*` and `?` do not.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    // Whether the pattern so far matches the text up to each length. Backtracking could take an age on an agent's URL.
    let mut reached: Vec<bool> = (0..=text.len()).map(|length| length == 0).collect();
    let mut rest = pattern;
    while let [symbol, after @ ..] = rest {
        let before = reached.clone();
        let (token, after) = match rest {
            [b'*', b'*', b'/', ..] => rest.split_at(3),
            [b'*', b'*', ..] => rest.split_at(2),
            _ => (&rest[..1], after),
        };
        reached[0] &= *symbol == b'*';
        let mut begun = false;
        for (at, &byte) in text.iter().enumerate() {
            begun |= before[at];
            reached[at + 1] = match token {
                b"**/" => before[at + 1] || (begun && byte == b'/'),
                b"**" => before[at + 1] || begun,
                b"*" => before[at + 1] || (reached[at] && byte != b'/'),
                b"?" => before[at] && byte != b'/',
                _ => before[at] && byte == *symbol,
            };
        }
        rest = after;
    }
    reached[text.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_git() {
        for (pattern, text, expected) in [
            ("/work/**", "/work/a/.git", true),
            ("/work/**", "/workshop/.git", false),
            ("**/work/**", "/home/work/a/.git", true),
            ("**/work/**", "/homework/.git", false),
            ("/a/**/b", "/a/b", true),
            ("git@*:team/*", "git@host:team/a.git", true),
            ("/*/.git", "/a/b/.git", false),
            ("/?/.git", "/a/.git", true),
        ] {
            assert_eq!(
                matches(pattern.as_bytes(), text.as_bytes()),
                expected,
                "{pattern} {text}"
            );
        }
    }
}
