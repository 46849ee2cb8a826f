//! The types that a JSON index gives to the values at its path, and all that differs between them.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::ColumnType;

/// A value of `JsonTargetDataType` by its name, or a type of a proposal, which is in no row of the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct DataType(&'static str);

/// One row of the table of data types.
#[doc(hidden)]
pub struct DataTypeRow {
    pub data_type: DataType,
    /// In field 3 of the details (DET-1).
    pub number: i32,
    pub arrow: &'static str,
    /// The column type with the same cells.
    pub column_type: ColumnType,
    /// What the schema of a Lance file calls it.
    pub in_files: &'static str,
    /// The function whose filters such an index serves (REC-12).
    pub accessor: Option<&'static str>,
    /// A JSON value from which the type is inferred (REC-3).
    pub example: &'static str,
}

macro_rules! data_types {
    ($($arrow:ident $name:literal $number:literal $column:ident $files:literal $accessor:expr, $example:literal;)+) => {
        #[allow(non_upper_case_globals)]
        impl DataType {
            $(pub const $arrow: Self = Self($name);)+
            pub const ALL: &[Self] = &[$(Self::$arrow),+];
        }

        static TABLE: &[DataTypeRow] = &[$(DataTypeRow {
            data_type: DataType::$arrow,
            number: $number,
            arrow: stringify!($arrow),
            column_type: ColumnType::$column,
            in_files: $files,
            accessor: $accessor,
            example: $example,
        }),+];
    };
}

data_types! {
    // Arrow     name           no. cells    in files        accessor                 example
    Boolean      "boolean"       1  Bool     "bool"          Some("json_get_bool"),   "true";
    Int64        "int64"         2  Int64    "int64"         Some("json_get_int"),    "7";
    Float64      "float64"       3  Float64  "double"        Some("json_get_float"),  "7.5";
    Utf8         "utf8"          4  Utf8     "string"        Some("json_get_string"), "\"heron\"";
    LargeBinary  "large_binary"  5  Json     "large_binary"  None,                    "[7]";
}

const NAME_PATTERN: &str = "^[a-z][a-z0-9_]{0,31}$";

impl DataType {
    pub fn name(self) -> &'static str {
        self.0
    }

    /// `None` for a type of a proposal.
    #[doc(hidden)]
    pub fn row(self) -> Option<&'static DataTypeRow> {
        Self::find(|row| row.data_type == self)
    }

    #[doc(hidden)]
    pub fn find(is_wanted: impl Fn(&DataTypeRow) -> bool) -> Option<&'static DataTypeRow> {
        TABLE.iter().find(|row| is_wanted(row))
    }

    #[doc(hidden)]
    pub fn accessor(self) -> Option<&'static str> {
        self.row()?.accessor
    }

    /// The least value of field 3 above all that have a meaning.
    #[doc(hidden)]
    pub fn next_unknown_number() -> i32 {
        TABLE.iter().map(|row| row.number).max().unwrap_or(0) + 1
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

impl<'de> Deserialize<'de> for DataType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let is_name = name.len() <= 32
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        match Self::find(|row| row.data_type.0 == name) {
            Some(row) => Ok(row.data_type),
            None if is_name => Ok(Self(name.leak())),
            None => {
                let known = Vec::from_iter(Self::ALL.iter().map(|it| it.0)).join(", ");
                Err(D::Error::custom(format!("expected one of {known}, or a proposed type's name in lower case")))
            }
        }
    }
}

impl JsonSchema for DataType {
    fn schema_name() -> Cow<'static, str> {
        "DataType".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "The type that a JSON index gives to the values at its path. Any other than the examples is a proposal.",
            "type": "string",
            "pattern": NAME_PATTERN,
            "examples": Self::ALL,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::SOURCES;

    #[test]
    fn the_table_has_the_values_of_the_proto_file() {
        let lines = SOURCES.iter().flat_map(|(_, text)| text.lines());
        let declared = lines.filter_map(|line| line.trim().strip_prefix("JSON_TARGET_DATA_TYPE_"));
        let listed = TABLE.iter().map(|row| format!("{} = {};", row.data_type.0.to_uppercase(), row.number));
        assert_eq!(Vec::from_iter(declared), Vec::from_iter(["UNSPECIFIED = 0;".to_owned()].into_iter().chain(listed)));
    }
}
