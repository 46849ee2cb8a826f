//! The adapter is embedded as a folder, so Cargo must be told that a new file in it matters.

fn main() {
    println!("cargo::rerun-if-changed=../../../adapters/python/lance_adapter");
}
