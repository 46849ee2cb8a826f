//! What `docs/architecture.md` says of the layout.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::support::project;

/// Each crate's folder and name, and the crates of this project that it may use.
const CRATES: [(&str, &str, &[&str]); 10] = [
    ("runner/crates/cargo-test", "lance-conformance-test", &[]),
    ("spec", "conformance-spec", &[]),
    ("reference-impl", "reference-impl", &["conformance-spec"]),
    ("runner/crates/table-files", "table-files", &["conformance-spec"]),
    ("runner/crates/engines", "engines", &["conformance-spec"]),
    ("runner/crates/harness", "harness", &["conformance-spec", "engines", "table-files"]),
    ("runner/crates/catalogue", "catalogue", &["conformance-spec", "engines", "harness"]),
    ("runner/crates/audit", "audit", &["catalogue", "conformance-spec", "engines", "reference-impl", "table-files"]),
    (
        "runner/crates/fuzz",
        "fuzz",
        &["audit", "catalogue", "conformance-spec", "engines", "harness", "reference-impl", "table-files"],
    ),
    (
        "runner/crates/review",
        "review",
        &["audit", "conformance-spec", "engines", "harness", "reference-impl", "table-files"],
    ),
];

/// The code of each Rust file under `path`, without its tests and comments.
fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    let files = WalkDir::new(path).into_iter().map(|entry| entry.unwrap().into_path());
    let code = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        (path, lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"))
    };
    let found: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs"))
        .map(code)
        .collect();
    assert!(!found.is_empty(), "{}", path.display());
    found
}

#[test]
fn a_crate_uses_only_what_it_may() {
    for (folder, name, allowed) in CRATES {
        let manifest = fs::read_to_string(project().join(folder).join("Cargo.toml")).unwrap();
        for (_, other, _) in CRATES {
            let is_used =
                manifest.split("[dev-dependencies]").next().unwrap().contains(&format!("\n{other}.workspace"));
            assert!(!is_used || allowed.contains(&other), "{name} uses {other}");
        }
    }
}

/// The full paths that a file imports from its own crate.
fn imports(module: &[String], code: &str) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    for statement in code.split(';').filter_map(|text| Some(text.split_once("use ")?.1)) {
        let (mut path, mut open) = (Vec::<String>::new(), Vec::new());
        for word in statement
            .replace("::", " ")
            .replace('{', " { ")
            .replace('}', " , } ")
            .replace(',', " , ")
            .split_whitespace()
            .chain([","])
        {
            match word {
                "{" => open.push(path.len()),
                "}" => {
                    open.pop();
                    path.truncate(open.last().copied().unwrap_or_default());
                }
                "," => {
                    let shared = open.last().copied().unwrap_or_default();
                    found.extend((path.len() > shared && path[0] == "crate").then(|| path[1..].to_vec()));
                    path.truncate(shared);
                }
                "super" => path = [&["crate".to_owned()], &module[..module.len() - 1]].concat(),
                name => path.push(name.to_owned()),
            }
        }
    }
    found
}

#[test]
fn no_two_modules_of_one_folder_import_each_other_by_any_way() {
    for folder in CRATES.iter().map(|(folder, ..)| *folder).chain(["runner"]) {
        let root = project().join(folder).join("src");
        let module_of = |path: &Path| -> Vec<String> {
            let parts = path.strip_prefix(&root).unwrap().with_extension("");
            parts
                .iter()
                .map(|part| part.to_str().unwrap().to_owned())
                .filter(|part| part != "mod" && part != "lib")
                .collect()
        };
        let files: Vec<_> = sources(&root).into_iter().map(|(path, code)| (module_of(&path), code)).collect();
        let mut edges = BTreeMap::<Vec<String>, BTreeSet<Vec<String>>>::new();
        for (module, code) in &files {
            for import in imports(module, code) {
                let depth = module.iter().zip(&import).take_while(|(a, b)| a == b).count();
                if let Some((from, to)) = module.get(..=depth).zip(import.get(..=depth)) {
                    edges.entry(from.to_vec()).or_default().insert(to.to_vec());
                }
            }
        }
        assert!(!edges.is_empty() || files.len() == 1, "{folder}");
        // What is left when modules that import nothing are taken away, again and again, is a circle.
        while let Some(leaf) =
            edges.iter().find(|(_, to)| to.iter().all(|to| !edges.contains_key(to))).map(|it| it.0.clone())
        {
            edges.remove(&leaf);
        }
        assert!(edges.is_empty(), "{folder}: {:?}", edges.keys());
    }
}

#[test]
fn only_the_crate_engines_starts_processes() {
    // `review` runs git, and the harness for `cargo test` runs this program.
    let may_start = ["engines", "review", "lance-conformance-test"];
    for (folder, ..) in CRATES.iter().filter(|(_, name, _)| !may_start.contains(name)) {
        for (path, code) in sources(&project().join(folder).join("src")) {
            assert!(!code.contains("Command::new"), "{}", path.display());
        }
    }
}

#[test]
fn tables_are_read_only_through_a_store() {
    // The one is the store of local files, and the other writes scratch tables.
    let is_apart = |path: &Path| path.ends_with("local.rs") || path.ends_with("engine.rs");
    for folder in ["runner/crates/table-files/src", "runner/crates/audit/src"] {
        for (path, code) in sources(&project().join(folder)).iter().filter(|(path, _)| !is_apart(path)) {
            for mark in ["fs::", "File::create", ".exists()", ".is_file()", ".is_dir()", "WalkDir"] {
                assert!(!code.contains(mark), "{} has `{mark}`", path.display());
            }
        }
    }
}

/// Otherwise a mutant would leave that decision right, and its death would prove less than it seems.
#[test]
fn the_reference_decides_only_through_its_rulebook() {
    for part in ["table", "calls.rs", "filter"] {
        for (path, code) in sources(&project().join("reference-impl/src").join(part)) {
            for import in imports(&[String::new(), String::new()], &code) {
                let (is_rule, last) = (import.first().is_some_and(|root| root == "rules"), import.last());
                let is_function =
                    last.is_some_and(|name| name.starts_with(char::is_lowercase) && name != "own_ceilings");
                assert!(!(is_rule && is_function), "{} imports {import:?}", path.display());
            }
        }
    }
}
