#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| _ = acpack_fuzz::gate(input));
