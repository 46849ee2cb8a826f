//! Operations on the schema. `column` may name a field inside a struct, as in `box.kg`, except when one is added.

use super::{ColumnType, operation::operation};

operation! {
    /// Adds a column after the others.
    AddColumn {
        pub column: String,
        #[serde(rename = "type")]
        pub column_type: ColumnType,
        /// The column of the same type whose values it starts with. Absent: it is all NULL, and no file is written.
        pub copy_of: Option<String>,
    }
}

operation! {
    /// Drops a column, and the indexes on it.
    DropColumn {
        pub column: String,
    }
}

operation! {
    RenameColumn {
        pub column: String,
        /// The new name, without that of any struct around it.
        pub to: String,
    }
}

operation! {
    /// Gives a column another type, which can hold all its values.
    CastColumn {
        pub column: String,
        #[serde(rename = "type")]
        pub column_type: ColumnType,
    }
}

impl AddColumn {
    pub fn new(column: &str, column_type: ColumnType, copy_of: Option<String>) -> Self {
        Self { column: column.to_owned(), column_type, copy_of, handle: None }
    }
}

impl DropColumn {
    pub fn new(column: &str) -> Self {
        Self { column: column.to_owned(), handle: None }
    }
}

impl RenameColumn {
    pub fn new(column: &str, to: String) -> Self {
        Self { column: column.to_owned(), to, handle: None }
    }
}

impl CastColumn {
    pub fn new(column: &str, column_type: ColumnType) -> Self {
        Self { column: column.to_owned(), column_type, handle: None }
    }
}
