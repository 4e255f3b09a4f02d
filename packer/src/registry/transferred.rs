//! What a push or a pull has done.

use acpack_format::{Digest, StoredPack};

pub struct Transferred {
    /// The digest of the manifest or index that the reference names.
    pub digest: Digest,
    pub packs: Vec<TransferredPack>,
}

pub struct TransferredPack {
    pub pack: StoredPack,
    /// Whether the other side had the pack already.
    pub reused: bool,
}
