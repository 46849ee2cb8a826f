//! Reads from the lock file which Lance is linked. The crate does not tell its own version.

use std::{error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=Cargo.lock");
    let lock = fs::read_to_string("Cargo.lock")?;
    let entries = |header: &'static str| lock.split("\n[").filter(move |entry| entry.starts_with(header));

    // Cargo only warns of this, and the release would be graded in place of the checkout.
    if let Some(unused) = entries("[patch.unused]]").next() {
        let (name, version) = (field(unused, "name").unwrap_or("?"), field(unused, "version").unwrap_or("?"));
        return Err(format!("the patch of {name} is not used: require ={version} in Cargo.toml").into());
    }

    let lance = entries("[package]]").find(|entry| field(entry, "name") == Some("lance"));
    let lance = lance.ok_or("Cargo.lock has no package lance")?;
    let version = field(lance, "version").ok_or("Cargo.lock has no version of lance")?;
    let released = field(lance, "source").is_some_and(|source| !source.starts_with("git+"));
    println!("cargo::rustc-env=LANCE_VERSION={version}{}", if released { "" } else { "+checkout" });
    Ok(())
}

fn field<'a>(entry: &'a str, key: &str) -> Option<&'a str> {
    entry.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(" = \"")?.strip_suffix('"'))
}
