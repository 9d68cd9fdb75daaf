//! Every verb and hook is a new process, so the time that the binary takes to load is on the
//! path of each message. See docs/performance.md.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |key, value| std::env::var(key).is_ok_and(|found| found == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        // At a fixed address, the loader has no tables to patch. Libraries, the heap and the
        // stack are still placed at random.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The unwinder is all that libgcc_s would be loaded for.
        println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    }
}
