//! The real `cosign`, with a key pair and no service but the registry. Use it in a network of the
//! test's own.

use std::{path::PathBuf, process::Command};

use acpack_tests::{Outcome, Run, World};

use crate::fixtures::prepared;

/// The options of `docs/shipping.md`.
pub const SIGN: &str = "sign --key cosign.key --use-signing-config=false --tlog-upload=false";
pub const VERIFY: &str = "verify --key cosign.pub --insecure-ignore-tlog";

/// Someone who has a key pair.
pub struct Signer {
    world: World,
    program: PathBuf,
}

impl Signer {
    pub fn new() -> Self {
        let signer = Self {
            world: World::new(),
            program: prepared("cosign/bin/cosign"),
        };
        signer.cosign("generate-key-pair").run().ok();
        signer
    }

    pub fn sign(&self, reference: &str) {
        self.cosign(SIGN).arg(reference).run().ok();
    }

    /// Checks that the image is signed with this signer's key.
    pub fn verify(&self, reference: &str) -> Outcome {
        self.cosign(VERIFY).arg(reference).run()
    }

    fn cosign(&self, arguments: &str) -> Command {
        let mut cosign = self.world.command("timeout");
        cosign
            .arg("120")
            .arg(&self.program)
            .args(arguments.split(' '))
            .env("COSIGN_PASSWORD", "for the test");
        cosign
    }
}
