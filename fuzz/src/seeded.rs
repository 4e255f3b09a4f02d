//! Holds each parser to the fuzzer's properties, on its seeds and on seeded changes to them.

use std::{fs, panic, path::Path};

use fastrand::Rng;

use crate::Property;

/// Replaces a few bytes with random ones, or with some from elsewhere in the input.
fn change(rng: &mut Rng, input: &mut Vec<u8>) {
    let span = |rng: &mut Rng| {
        let start = rng.usize(..=input.len());
        start..input.len().min(start + rng.usize(..8))
    };
    let (from, to) = (span(rng), span(rng));
    let new = if rng.bool() {
        input[from].to_vec()
    } else {
        to.clone().map(|_| rng.u8(..128)).collect()
    };
    input.splice(to, new);
}

pub fn drive(name: &str, property: Property, rounds: usize) {
    let mut taken = 0;
    for seed in fs::read_dir(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("seeds")
            .join(name),
    )
    .unwrap()
    {
        let (seed, mut rng) = (fs::read(seed.unwrap().path()).unwrap(), Rng::with_seed(1));
        for round in 0..rounds {
            let mut input = seed.clone();
            (0..round.min(1 + round % 3)).for_each(|_| change(&mut rng, &mut input));
            let held = panic::catch_unwind(|| property(&input));
            taken += held
                .unwrap_or_else(|_| panic!("the input: {}", input.escape_ascii()))
                .into_iter()
                .count();
        }
    }
    assert!(
        taken > rounds / 100,
        "only {taken} inputs were taken, which proves little"
    );
}
