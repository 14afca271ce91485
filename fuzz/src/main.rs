//! The entry point for libFuzzer. `cargo xtask fuzz` builds and runs it.

#![no_main]

static TARGET: std::sync::LazyLock<fuzz::Target> = std::sync::LazyLock::new(|| {
    // libFuzzer's hook aborts on every panic, even one of the CEL library that the project catches.
    // Without the hook, it still aborts on one that nothing catches.
    drop(std::panic::take_hook());
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    fuzz::TARGETS.iter().find(|(target, _)| *target == name).expect("FUZZ_TARGET names a target").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
