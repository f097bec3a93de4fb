#![no_main]

#[allow(dead_code, reason = "each target uses one")]
#[path = "../tests/product/parsers/properties.rs"]
mod properties;

libfuzzer_sys::fuzz_target!(|input: &[u8]| properties::messages(input));
