//! One side of a review, and where in its tree the parts lie.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use conformance_spec::model::DataType;
use harness::corpus::{self, Checks, Corpus};
use reference_impl::filter;

use crate::{
    prose::Pages,
    protos::Protos,
    rules::{self, Rules},
    tree::Tree,
};

const OUR_PROTOS: &str = "spec/proto/";
const LANCE_PROTOS: &str = "protos/";
const LANCE_PAGES: &str = "docs/src/format/";
const CHAPTERS: &str = "spec/";
const VECTORS: &str = "vectors/";
/// Files that this project has and Lance has not.
const OUR_FILES: [&str; 2] = ["json_details.proto", "scalar_details.proto"];

pub struct Side {
    pub(crate) name: String,
    /// As it was named. `None` for a revision.
    pub(crate) folder: Option<String>,
    pub(crate) protos: Protos,
    pub(crate) suite: Option<Suite>,
    /// The chapters of this project, or the pages on the format in a checkout of Lance.
    pub(crate) pages: Option<Pages>,
}

/// What a checkout of this project has besides its messages.
pub struct Suite {
    pub rules: Rules,
    pub corpus: Corpus,
    /// The number that its cases were given as the next unknown data type.
    next_type: i32,
}

impl Side {
    /// Whether the argument names a folder or a git revision.
    pub fn exists(argument: &Path) -> bool {
        Tree::open(argument).is_ok()
    }

    /// Both get the new side's next unknown data type, so that a case which follows a new type stays the same case.
    pub fn load_both(old: &Path, new: &Path) -> Result<[Self; 2]> {
        let new = Self::load(new, None);
        let next_type = new.as_ref().ok().and_then(|side| Some(side.suite.as_ref()?.next_type));
        Ok([Self::load(old, next_type)?, new?])
    }

    fn load(argument: &Path, next_type: Option<i32>) -> Result<Self> {
        let tree = Tree::open(argument)?;
        let is_root = tree.read("", ".proto", 1)?.is_empty();
        let folder = [OUR_PROTOS, LANCE_PROTOS].into_iter().find(|folder| is_root && tree.has_folder(folder));
        let sources = tree.read(folder.unwrap_or_default(), ".proto", usize::MAX)?;
        ensure!(!sources.is_empty(), "{}: holds no .proto files", tree.name());
        let protos = Protos::compile(tree.show(folder.unwrap_or_default()), sources)?;
        let types = protos.pool.get_enum_by_name("lance.index.pb.JsonTargetDataType");
        let own_next = types.and_then(|it| it.values().map(|value| value.number()).max()?.checked_add(1));
        let next_type = next_type.or(own_next).unwrap_or_else(DataType::next_unknown_number);
        let suite = (folder == Some(OUR_PROTOS)).then(|| Suite::load(&tree, next_type)).transpose()?;
        let have_rules = suite.is_some();
        let (place, depth) = if have_rules { (CHAPTERS, 1) } else { (LANCE_PAGES, usize::MAX) };
        let texts = tree.has_folder(place).then(|| tree.read(place, ".md", depth)).transpose()?;
        let pages = texts.map(|texts| Pages { folder: tree.show(place), texts, have_rules });
        let folder = matches!(tree, Tree::Folder(_)).then(|| tree.name());
        Ok(Self { name: tree.name(), folder, protos, suite, pages })
    }

    /// Whether the .proto files are this project's, or a copy of them.
    pub(crate) fn is_ours(&self) -> bool {
        self.suite.is_some() || OUR_FILES.iter().any(|name| self.protos.pool.get_file_by_name(name).is_some())
    }
}

impl Suite {
    fn load(tree: &Tree, next_type: i32) -> Result<Self> {
        let rules = rules::parse(&tree.show(CHAPTERS), &tree.read(CHAPTERS, ".md", 1)?)?;
        ensure!(tree.has_folder(VECTORS), "{}: the folder is missing", tree.show(VECTORS));
        let sources = tree.read(VECTORS, ".json", usize::MAX)?;
        let path_of = |name: &str| PathBuf::from(tree.show(&format!("{VECTORS}{name}")));
        let sources = sources.into_iter().filter(|(name, _)| corpus::holds_cases(Path::new(name)));
        let texts = sources.map(|(name, text)| Ok((path_of(&name), text)));
        // The side may have rules that this program was built without.
        let is_rule = |id: &str| rules.contains_key(id) || conformance_spec::rules::find(id).is_some();
        let corpus = Corpus::parse(texts, Checks { is_rule: &is_rule, next_type, ..Checks::new(filter::check) })?;
        Ok(Self { rules, corpus, next_type })
    }
}
