//! The adapters are embedded as folders, so Cargo must be told that a new file in one matters.

fn main() {
    println!("cargo::rerun-if-changed=../../../adapters/python/lance_adapter");
    println!("cargo::rerun-if-changed=../../../adapters/node/src");
}
