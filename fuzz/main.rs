//! Hands libFuzzer's inputs to the target that `COLANDER_FUZZ_TARGET` names. `fuzz/run` builds and starts it.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("COLANDER_FUZZ_TARGET").unwrap_or_default();
    colander::fuzzing::target(&name).expect("COLANDER_FUZZ_TARGET names a target")
});

colander::fuzzing::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
