//! The compiled .proto files of one side.

use anyhow::{Result, anyhow, bail, ensure};
use conformance_spec::wording::count;
use prost_reflect::{DescriptorPool, FileDescriptor, MessageDescriptor};
use protox::{
    Compiler,
    file::{File, FileResolver, GoogleFileResolver},
};

use crate::tree::Texts;

/// The compiler recurses along imports and into the values of options, with no limit of its own.
/// Limit: .proto files on one side of `review`.
const MAX_FILES: usize = 1000;
const MAX_NESTING: usize = 200;

pub struct Protos {
    pub pool: DescriptorPool,
    /// Put before a file's name, it gives a path that the user can open.
    folder: String,
    sources: Texts,
}

impl Protos {
    /// Those that the built-in cases were written for.
    pub fn built_in() -> Result<Self> {
        let sources = conformance_spec::wire::SOURCES.iter().map(|&(name, text)| (name.to_owned(), text.to_owned()));
        Self::compile(String::new(), sources.collect())
    }

    pub fn compile(folder: String, sources: Texts) -> Result<Self> {
        ensure!(sources.len() <= MAX_FILES, "{folder}: holds more than {MAX_FILES} .proto files");
        if let Some((name, line)) = sources.iter().find_map(|(name, text)| Some((name, too_deep_at(text)?))) {
            bail!("{folder}{name}:{line}: braces nest more than {MAX_NESTING} deep");
        }
        let mut compiler = Compiler::with_file_resolver(Sources(sources.clone()));
        for name in sources.keys() {
            compiler.open_file(name).map_err(|cause| {
                let file = cause.file().unwrap_or(name);
                // Only the debug form has the line and column.
                let located = format!("{cause:?}");
                let is_edition = |line: &str| {
                    line.trim_start().strip_prefix("edition").is_some_and(|it| it.trim_start().starts_with('='))
                };
                let edition = sources.get(file).and_then(|text| text.lines().position(is_edition));
                if let Some(line) = edition.filter(|_| cause.is_parse()) {
                    return anyhow!("{folder}{file}:{}: `review` reads proto2 and proto3, and no edition", line + 1);
                }
                match located.strip_prefix(&format!("{file}:")) {
                    Some(rest) if rest.starts_with(|c: char| c.is_ascii_digit()) => anyhow!("{folder}{located}"),
                    _ if cause.is_parse() => {
                        let last_line = sources.get(file).map_or(1, |text| text.lines().count());
                        anyhow!("{folder}{file}:{last_line}: {cause}")
                    }
                    _ => anyhow!("{folder}{file}: {cause}"),
                }
            })?;
        }
        Ok(Self { pool: compiler.descriptor_pool(), folder, sources })
    }

    /// Without one, no built-in golden can be a message of this side.
    pub fn have_lance_package(&self) -> bool {
        self.pool.files().any(|file| file.package_name().to_ascii_lowercase().starts_with("lance."))
    }

    pub fn have_extensions(&self) -> bool {
        self.pool.all_extensions().len() > 0
    }

    pub fn summary(&self) -> String {
        format!("{} in {}", count(self.sources.len(), ".proto file"), self.folder)
    }

    /// The file and line of the declaration at `path`.
    pub fn place(&self, file: &FileDescriptor, path: &[i32]) -> String {
        let mut locations = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
        let line = locations.find(|location| location.path == path).and_then(|location| location.span.first());
        self.place_at(file, line.copied())
    }

    /// `line` counts from 0.
    pub fn place_at(&self, file: &FileDescriptor, line: Option<i32>) -> String {
        format!("{}{}{}", self.folder, file.name(), line.map_or(String::new(), |line| format!(":{}", line + 1)))
    }

    /// `None` for one of Google's files.
    pub fn source(&self, file: &FileDescriptor) -> Option<&str> {
        self.sources.get(file.name()).map(String::as_str)
    }

    /// The message that a type URL names, in any letter case (DET-6).
    pub fn message_at(&self, type_url: &str) -> Option<MessageDescriptor> {
        let name = type_url.rsplit('/').next()?;
        let in_other_case = || self.pool.all_messages().find(|message| message.full_name().eq_ignore_ascii_case(name));
        self.pool.get_message_by_name(name).or_else(in_other_case)
    }
}

/// The line at which braces first nest too deeply.
fn too_deep_at(source: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let mut is_too_deep = |c| {
        depth = match c {
            '{' => depth + 1,
            '}' => depth.saturating_sub(1),
            _ => depth,
        };
        depth > MAX_NESTING
    };
    source.lines().position(|line| line.chars().any(&mut is_too_deep)).map(|position| position + 1)
}

struct Sources(Texts);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        match self.0.get(name) {
            Some(source) => File::from_source(name, source),
            None => GoogleFileResolver::new().open_file(name),
        }
    }
}
