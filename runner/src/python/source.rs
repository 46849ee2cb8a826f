//! The functions in the adapter's Python files. It reads only the plain layout that ruff gives them.

use std::sync::LazyLock;

const FILES: [&str; 6] = [
    include_str!("../../../adapters/python/lance_adapter/cells.py"),
    include_str!("../../../adapters/python/lance_adapter/pylance/calls.py"),
    include_str!("../../../adapters/python/lance_adapter/pylance/indexes.py"),
    include_str!("../../../adapters/python/lance_adapter/pylance/searches.py"),
    include_str!("../../../adapters/python/lance_adapter/pylance/checks.py"),
    include_str!("../../../adapters/python/lance_adapter/pylance/layout_checks.py"),
];

const PLAIN_FORMS: &str = include_str!("../../../adapters/python/lance_adapter/pylance/plain_cells.py");

#[derive(Clone)]
pub struct Function {
    pub name: &'static str,
    /// The arguments of each `@answers`: the op, then fields with their values.
    pub answers: Vec<Vec<&'static str>>,
    pub parameters: Vec<Parameter>,
    /// Its lines, indented as in the file.
    pub body: &'static str,
}

#[derive(Clone)]
pub struct Parameter {
    /// With its stars, if it has any.
    pub name: &'static str,
    pub default: Option<&'static str>,
}

/// In the order of the files. With `is_plain`, a function that has a short form is given in that.
pub fn functions(is_plain: bool) -> &'static [Function] {
    fn of(file: &'static str) -> impl Iterator<Item = Function> {
        file.split("\n\n\n").filter_map(Function::parse)
    }
    static ALL: LazyLock<Vec<Function>> = LazyLock::new(|| FILES.into_iter().flat_map(of).collect());
    static PLAIN: LazyLock<Vec<Function>> = LazyLock::new(|| {
        ALL.iter().map(|full| of(PLAIN_FORMS).find(|short| short.name == full.name).unwrap_or(full.clone())).collect()
    });
    if is_plain { &PLAIN } else { &ALL }
}

/// Each line that imports from outside the adapter, with each name that it binds.
pub fn imports() -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_import =
        |line: &&str| line.starts_with("import ") || (line.starts_with("from ") && !line.starts_with("from ."));
    FILES
        .iter()
        .flat_map(|file| file.lines())
        .filter(is_import)
        .filter_map(|line| Some((line, line.rsplit_once("import ")?.1)))
        .flat_map(|(line, names)| names.split(", ").map(move |name| (line, name.rsplit(" as ").next().unwrap_or(name))))
}

impl Function {
    fn parse(paragraph: &'static str) -> Option<Self> {
        let start = if paragraph.starts_with("def ") { 0 } else { paragraph.find("\ndef ")? + 1 };
        let (decorators, definition) = paragraph.split_at(start);
        let (name, rest) = definition.strip_prefix("def ")?.split_once('(')?;
        let (parameters, rest) = rest.split_once(") -> ")?;
        let parameter = |text: &'static str| Parameter {
            name: text.split(':').next().unwrap_or(text),
            default: text.split_once(" = ").map(|(_, default)| default),
        };
        let answers = decorators.lines().filter_map(|line| line.strip_prefix("@answers(")?.strip_suffix(')'));
        Some(Self {
            name,
            // Python applies the lowest decorator first.
            answers: answers.rev().map(split_at_commas).collect(),
            parameters: split_at_commas(parameters).into_iter().map(parameter).collect(),
            body: rest.split_once('\n')?.1.trim_end(),
        })
    }

    pub fn takes(&self, name: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter.name == name)
    }

    /// The body on one line, if it is one expression with no comment.
    pub fn expression(&self) -> Option<String> {
        let lines: Vec<&str> = self.body.lines().map(str::trim).collect();
        let line = match lines.as_slice() {
            [only] => (*only).to_owned(),
            [first, inner @ .., ")"] if first.ends_with('(') => {
                format!("{first}{})", inner.join(" ").trim_end_matches(','))
            }
            _ => return None,
        };
        // A name that a comprehension binds, or that stands in an f-string, could not be told from a parameter.
        let is_plain = ![" for ", "f\"", "#", " if "].iter().any(|mark| line.contains(mark));
        is_plain.then(|| line.trim_start_matches("return ").to_owned())
    }

    /// Without annotations, which would need more imports.
    pub fn definition(&self) -> String {
        let parameter = |Parameter { name, default }: &Parameter| {
            default.map_or((*name).to_owned(), |default| format!("{name}={default}"))
        };
        let parameters: Vec<String> = self.parameters.iter().map(parameter).collect();
        format!("def {}({}):\n{}\n", self.name, parameters.join(", "), self.body)
    }
}

fn split_at_commas(text: &'static str) -> Vec<&'static str> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// The byte ranges of the names in some code, but for attributes and what stands in a string or a comment.
pub fn names(code: &str) -> Vec<std::ops::Range<usize>> {
    let (mut found, mut at, bytes) = (Vec::new(), 0, code.as_bytes());
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    while let Some(byte) = bytes.get(at) {
        let start = at;
        at += 1;
        if let Some(end) = [(b'"', b'"'), (b'#', b'\n')].iter().find(|(open, _)| open == byte).map(|pair| pair.1) {
            while bytes.get(at).is_some_and(|&next| next != end) {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            at += 1;
        } else if is_word(byte) {
            at += bytes[at..].iter().take_while(|next| is_word(next)).count();
            found.extend((!code[..start].ends_with('.')).then_some(start..at));
        }
    }
    found
}
