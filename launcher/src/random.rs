//! Text that nobody can guess.

use crate::refusal::{Code, OrRefuse, Refusal};

/// `BYTES` random bytes, as hex digits.
pub fn hex<const BYTES: usize>() -> Result<String, Refusal> {
    let mut random = [0; BYTES];
    getrandom::getrandom(&mut random).or_refuse(Code::Internal, "get random bytes")?;
    Ok(const_hex::encode(random))
}
