//! What all operations on a table share. A case's steps and the protocol's requests both consist of them.

/// Settings of a call, under the names that pylance or LanceDB gives them. None changes an exact answer (QRY-14). An
/// adapter declines one that its engine lacks.
pub type Options = std::collections::BTreeMap<String, serde_json::Value>;

/// Declares an operation, with the field `handle` after its own. An absent or false field is not written.
macro_rules! operation {
    ($(#[$attribute:meta])* $name:ident { $($fields:tt)* }) => {
        #[serde_with::apply(
            Option => #[serde(skip_serializing_if = "Option::is_none")],
            bool => #[serde(default, skip_serializing_if = "crate::is_default")],
        )]
        $(#[$attribute])*
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($fields)*
            /// Go through this open handle, as stale as it has become. Absent: open the newest version afresh.
            pub handle: Option<String>,
        }
    };
}
pub(super) use operation;
