#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    acpack_fuzz::catalog(input);
});
