//! One release of one engine.

use std::fmt;

use conformance_spec::{model::Hello, wording::clip};
use serde::{Deserialize, Serialize};

/// Its releases are those of Lance itself.
pub const PYLANCE: &str = "pylance";
const MAX_NAME_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    #[serde(rename = "name")]
    pub engine: String,
    pub version: String,
    /// The version of the Lance inside an engine other than pylance.
    #[serde(skip_serializing_if = "Option::is_none")]
    lance: Option<String>,
}

impl Release {
    pub fn new(engine: &str, version: &str, lance: Option<&str>) -> Self {
        let lance = lance.filter(|_| engine != PYLANCE).map(str::to_owned);
        Self { engine: engine.to_owned(), version: version.to_owned(), lance }
    }

    pub fn pylance(version: &str) -> Self {
        Self::new(PYLANCE, version, None)
    }

    /// The writer of the frozen tables.
    pub fn frozen() -> Self {
        Self::new("frozen", "tables", None)
    }

    /// As `--adapter` takes it, and as the catalogue names it.
    pub fn name(&self) -> String {
        format!("{}@{}", self.engine, self.version)
    }

    /// Such as `lancedb 0.30.2`. The adapter chose these words, and must not start a line of a report with them.
    pub fn title(&self) -> String {
        format!("{} {}", shown(&self.engine), shown(&self.version))
    }

    pub fn is_pylance(&self) -> bool {
        self.engine == PYLANCE
    }

    /// Whether it is that engine, or another client of it, as `lancedb-node` is of `lancedb`.
    pub fn is_of(&self, engine: &str) -> bool {
        self.engine.strip_prefix(engine).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    }

    pub fn lance(&self) -> Option<&str> {
        self.lance.as_deref().or(self.is_pylance().then_some(&self.version))
    }

    /// Of the Lance inside.
    pub fn major(&self) -> Option<u32> {
        major_of(self.lance()?)
    }
}

impl From<&Hello> for Release {
    fn from(hello: &Hello) -> Self {
        Self::new(&hello.name, &hello.version, hello.lance.as_deref())
    }
}

/// The title, with the Lance inside.
impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title())?;
        let inside = self.lance.as_ref().filter(|lance| **lance != self.version);
        inside.map_or(Ok(()), |lance| write!(f, " (Lance {})", shown(lance)))
    }
}

fn shown(text: &str) -> String {
    clip(text, MAX_NAME_CHARS).replace('\n', "\\n")
}

/// The numbers at the start of a version. An adapter may give any text, such as `1` or `0.8.14-beta.1`.
pub fn numbers_of(version: &str) -> Vec<u32> {
    version.split(|c: char| !c.is_ascii_digit()).map_while(|part| part.parse().ok()).collect()
}

pub fn major_of(version: &str) -> Option<u32> {
    numbers_of(version).first().copied()
}
