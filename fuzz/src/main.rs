//! libFuzzer, on the target that `ACPACK_FUZZ_TARGET` names.

#![no_main]

use std::{env, sync::LazyLock};

use acpack_fuzz::{Property, TARGETS};

static PROPERTY: LazyLock<Property> = LazyLock::new(|| {
    let wanted = env::var("ACPACK_FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|(name, _)| *name == wanted);
    let (_, property) = target.expect("ACPACK_FUZZ_TARGET must name a folder of fuzz/seeds");
    *property
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&PROPERTY), |input: &[u8]| {
    PROPERTY(input);
});
