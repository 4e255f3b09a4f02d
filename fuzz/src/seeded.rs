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
    let from = span(rng);
    let to = span(rng);
    let new = if rng.bool() {
        input[from].to_vec()
    } else {
        to.clone().map(|_| rng.u8(..128)).collect()
    };
    input.splice(to, new);
}

pub fn drive(name: &str, property: Property, rounds: usize) {
    let mut taken = 0;
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("seeds")
        .join(name);
    for entry in fs::read_dir(seeds).unwrap() {
        let seed = fs::read(entry.unwrap().path()).unwrap();
        let mut rng = Rng::with_seed(1);
        for round in 0..rounds {
            // The first round tries the seed as it is, and each later one makes one to three changes.
            let changes = round.min(1 + round % 3);
            let mut input = seed.clone();
            for _ in 0..changes {
                change(&mut rng, &mut input);
            }
            match panic::catch_unwind(|| property(&input)) {
                Ok(Some(())) => taken += 1,
                Ok(None) => {}
                Err(_) => panic!("the input: {}", input.escape_ascii()),
            }
        }
    }
    assert!(
        taken > rounds / 100,
        "only {taken} inputs were taken, which proves little"
    );
}
