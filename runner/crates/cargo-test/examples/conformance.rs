//! What a project puts into `tests/conformance.rs`, with `harness = false`.

fn main() -> std::process::ExitCode {
    lance_conformance_test::main(&["--adapter", "pylance", "--baseline", "lance-baseline.json"], &["ownership/"])
}
