//! The published schemas of the vectors that need no runner match their types.

use std::{env, fs, path::Path};

use conformance_spec::model::{FunctionVector, TableVector};
use schemars::schema_for;

#[test]
fn schemas_of_vectors_are_current() {
    for (name, schema) in [("function-vector", schema_for!(FunctionVector)), ("table-vector", schema_for!(TableVector))]
    {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("schema/{name}.json"));
        let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&path, &text).unwrap();
        }
        let stored = fs::read_to_string(&path).unwrap_or_default();
        assert!(stored == text, "{name}.json is stale: UPDATE_SCHEMAS=1 cargo test -p conformance-spec");
    }
}
