//! macOS has no containers.

pub fn has_own_tmp() -> bool {
    false
}
