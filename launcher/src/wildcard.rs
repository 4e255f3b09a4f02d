//! Names whose ending is left open.

/// A final `*` in `pattern` matches any ending.
pub fn matches(pattern: &str, name: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(pattern == name, |start| name.starts_with(start))
}
