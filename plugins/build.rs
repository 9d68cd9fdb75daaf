//! `include_dir!` cannot tell cargo that a file has been added.

fn main() {
    println!("cargo::rerun-if-changed=lua/stock");
}
