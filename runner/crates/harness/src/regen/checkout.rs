//! Whether a checkout has the spec that this program was built from.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use conformance_spec::{rules, wire};

/// The root of the checkout whose `vectors` holds `path`.
pub fn around(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    let mut roots = path.ancestors().filter(|folder| folder.ends_with("vectors")).filter_map(Path::parent);
    roots.find(|root| root.join("spec").is_dir()).map(Path::to_owned)
}

/// The chapters and .proto files that differ, or that only one side has.
pub fn differences(root: &Path) -> Vec<String> {
    let chapters = rules::CHAPTERS.iter().map(|(area, text)| (format!("spec/{area}.md"), *text));
    let protos = wire::SOURCES.iter().map(|(name, text)| (format!("spec/proto/{name}"), *text));
    let mut own: BTreeMap<String, &str> = chapters.chain(protos).collect();
    for (folder, suffix) in [("spec", ".md"), ("spec/proto", ".proto")] {
        let names = fs::read_dir(root.join(folder))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|it| it.file_name().into_string().ok());
        for name in names.filter(|name| name.ends_with(suffix) && name != "README.md") {
            own.entry(format!("{folder}/{name}")).or_default();
        }
    }
    let is_same = |name: &str, text: &str| {
        fs::read_to_string(root.join(name)).is_ok_and(|theirs| theirs.lines().eq(text.lines()))
    };
    own.into_iter().filter(|(name, text)| !is_same(name, text)).map(|(name, _)| name).collect()
}
