fn main() {
    // Polars has some 90,000 pointers in its tables, and moving them takes a third of a short run.
    let is = |setting: &str, value: &str| std::env::var(setting).is_ok_and(|actual| actual == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
