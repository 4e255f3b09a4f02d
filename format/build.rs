//! The repository's catalog is compiled in, so a change to it must rebuild the crate.

fn main() {
    println!("cargo::rerun-if-changed=../manifests");
    println!("cargo::rerun-if-changed=../closures");
}
