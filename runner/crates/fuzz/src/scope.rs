//! What a history may be made of.

use conformance_spec::model::{Feature, Hello, IndexType, Request, Step};
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};

/// What a history may do after its table and first indexes are made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Op {
    Append,
    Delete,
    Update,
    MergeInsert,
    RewriteColumns,
    ReplaceData,
    Overlay,
    Optimize,
    Compact,
    Maintain,
    Cleanup,
    CreateIndex,
    DropIndex,
    AddColumn,
    DropColumn,
    RenameColumn,
    CastColumn,
    Overwrite,
    Recreate,
    /// Queries through a handle that has seen an earlier version.
    Open,
    Race,
    Restore,
    Branch,
    Clone,
    Tag,
}

impl Op {
    pub const NAMES: &[&str] = <Self as VariantNames>::VARIANTS;

    pub(crate) fn changes_rows(self) -> bool {
        use Op::*;
        matches!(self, Append | Delete | Update | MergeInsert | RewriteColumns | ReplaceData | Overlay)
    }

    /// Whether it shapes a whole history, and is no single write.
    pub(crate) fn is_plot(self) -> bool {
        matches!(self, Self::Open | Self::Race | Self::Restore | Self::Branch | Self::Clone | Self::Tag)
    }

    pub(crate) fn weight(self) -> usize {
        match self {
            Self::Optimize => 12,
            Self::Compact => 10,
            Self::MergeInsert => 8,
            Self::Update | Self::Append | Self::Delete | Self::Race => 5,
            Self::RewriteColumns | Self::Maintain => 4,
            Self::ReplaceData | Self::Overlay | Self::CreateIndex | Self::Open => 2,
            _ => 1,
        }
    }
}

/// Empty lists mean everything.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub index_types: Vec<IndexType>,
    pub ops: Vec<Op>,
    /// Only what it takes is drawn. Absent: it takes all.
    pub writer: Option<Hello>,
    /// Who answers the queries, if not the writer.
    pub reader: Option<Hello>,
}

impl Scope {
    pub(crate) fn usable_index_types(&self) -> Vec<IndexType> {
        let asked = if self.index_types.is_empty() { IndexType::ALL } else { &self.index_types };
        asked.iter().copied().filter(|it| it.feature().is_none_or(|feature| lists(&self.writer, feature))).collect()
    }

    pub(crate) fn usable_ops(&self) -> Vec<Op> {
        // A plot is about the writes in it, so one that is named alone gets them all.
        let is_asked = |op: &Op| match self.ops.iter().all(|it| it.is_plot()) {
            true => self.ops.is_empty() || !op.is_plot() || self.ops.contains(op),
            false => self.ops.contains(op),
        };
        <Op as VariantArray>::VARIANTS.iter().copied().filter(|op| is_asked(op) && self.takes(*op)).collect()
    }

    pub(crate) fn unlisted_ops(&self) -> Vec<Op> {
        self.ops.iter().copied().filter(|&op| !self.takes(op)).collect()
    }

    fn takes(&self, op: Op) -> bool {
        let request = if op == Op::Race { "open" } else { op.into() };
        // Only the writer has the handles.
        let is_seen = self.reader.is_none() || !matches!(op, Op::Open | Op::Branch | Op::Clone | Op::Tag);
        let is_listed = self.writer.as_ref().is_none_or(|writer| writer.ops.iter().any(|listed| listed == request));
        is_seen && is_listed && (!op.is_plot() || lists(&self.writer, Feature::Handles))
    }

    /// `None` if it has none of these writes, or not this type of index.
    pub(crate) fn narrowed_to(&self, wanted: &[Op], index_type: Option<IndexType>) -> Option<Self> {
        let ops = Vec::from_iter(self.usable_ops().into_iter().filter(|op| wanted.contains(op)));
        let mut index_types = self.usable_index_types();
        index_types.retain(|&usable| index_type.is_none_or(|wanted| wanted == usable));
        let has_both = ops.iter().any(|op| !op.is_plot()) && !index_types.is_empty();
        has_both.then(|| Self { ops, index_types, ..self.clone() })
    }

    /// Why no history can be made, if so.
    pub fn obstacle(&self) -> Option<&'static str> {
        let lacks_types =
            self.usable_index_types().is_empty().then_some("the adapter builds none of these index types");
        let lacks_plot = self.ops.iter().any(|&op| op.is_plot() && !self.takes(op));
        let lacks_plot = lacks_plot.then_some("the adapter cannot take one of these steps through a handle");
        lacks_types.or(lacks_plot).or(self.usable_ops().is_empty().then_some("the adapter takes none of these steps"))
    }

    pub(crate) fn allows(&self, step: &Step) -> bool {
        let (party, request) = match step {
            Step::Query(asked) if self.reader.is_some() => (&self.reader, Some(asked.request())),
            Step::Query(asked) => (&self.writer, Some(asked.request())),
            write => (&self.writer, write.inner().write_request()),
        };
        let pages = matches!(step, Step::Query(asked) if asked.page_size.is_some()).then_some(Feature::Offset);
        request.iter().flat_map(Request::features).chain(pages).all(|feature| lists(party, feature))
    }
}

fn lists(party: &Option<Hello>, feature: Feature) -> bool {
    party.as_ref().is_none_or(|party| party.features.iter().any(|listed| listed == feature.name()))
}
