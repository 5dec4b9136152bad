//! Cargo does not notice by itself when an embedded folder gains a file.

fn main() {
    println!("cargo::rerun-if-changed=known");
    println!("cargo::rerun-if-changed=scenarios");
    println!("cargo::rerun-if-changed=suites");
    println!("cargo::rerun-if-changed=systems");
}
