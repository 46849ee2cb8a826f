//! The stable names of the kinds of finding.

use serde::{Deserialize, Serialize};

/// What there is to check of an index.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Aspect {
    Files,
    Metadata,
    Rows,
    Values,
    Structure,
    Answers,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumMessage, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CheckId {
    /// The reader takes the segment's addresses for stable row ids.
    AddressesReadAsIds,
    /// The reader's answers were not checked.
    Answers,
    /// Under `upgrade`: two releases answer one of your queries differently.
    AnswersDiffer,
    /// A JSON index makes the next optimize raise.
    BlocksOptimize,
    /// An HNSW graph does not lead to its rows.
    BrokenGraph,
    /// An `s3+ddb://` table has a version that was written without DynamoDB.
    BypassedCommitStore,
    /// Coverage was not checked.
    Coverage,
    /// The known damage of old writers was not looked for.
    Damage,
    /// An index file is missing or garbled.
    DamagedFile,
    /// The data files were not checked.
    DataNotChecked,
    /// Entries of rows that are gone take places among the best hits.
    DeadEntries,
    /// The reader does not know the index, and its next write deletes it.
    DeletedByReader,
    /// The details were not checked.
    Details,
    /// The table does not open, as when a crash left its newest manifest empty.
    DoesNotOpen,
    /// A row has more than one entry.
    DoubledEntries,
    /// Entries differ where releases do too, as for rare letters or converted JSON values.
    DoubtfulEntries,
    /// An old writer recorded the coverage, and may have got it wrong.
    EarlyCoverage,
    /// The index files were not checked.
    Files,
    /// The table has a Tantivy index, which no manifest lists.
    ForeignIndex,
    /// The reader does not know the index, and scans.
    HiddenFromReader,
    /// A write has removed an index that nobody dropped.
    IndexVanished,
    /// The segments of one index differ in type or column.
    KindsDisagree,
    /// The reader raises on zones of a fragment that is gone.
    LostFragment,
    /// The recall is below `--min-recall`.
    LowRecall,
    /// A segment's coverage does not decode.
    MalformedCoverage,
    /// A segment's details do not decode.
    MalformedDetails,
    /// By the history, a merge has kept old entries.
    MergedStale,
    /// Vectors lie in partitions far from them.
    MisplacedVectors,
    /// The index is on a column that the table lacks.
    MissingColumn,
    /// A data file or a deletion file is missing or garbled.
    MissingData,
    /// A covered row has no entry.
    MissingEntries,
    /// The newest manifests are gone.
    MissingVersion,
    /// A JSON index is of texts, and the rows hold another type.
    Mistyped,
    /// One of the readers would delete or misread what another builds.
    MixedFleet,
    /// Manifests are named in two ways, which Lance refuses to list.
    MixedManifestNames,
    /// A note: a JSON index records no type.
    NoRecordedType,
    /// A compaction moved rows and left their entries.
    NotRemapped,
    /// The entries were not compared with the rows.
    NotVerified,
    /// A vector has a NULL inside, and only a scan finds its row, or only the index.
    NullElements,
    /// An old label list does not record NULL lists.
    NullLists,
    /// With this index, a negated filter selects NULL rows.
    NullsUnderNot,
    /// Another release made the terms, and the reader asks for others.
    OtherStemmer,
    /// A note: the reader drops words that the index has.
    OtherStopWords,
    /// Two segments cover one fragment.
    Overlap,
    /// One of `--queries` is answered wrongly, or could not be checked.
    OwnQuery,
    /// The quantizer fits the rows much worse than a new one would.
    PoorQuantizer,
    /// The index's version was not checked.
    Readers,
    /// The reader does not apply a deferred remap to this index.
    RemapNotApplied,
    /// A page has one row twice, on which the reader raises.
    RepeatedEntries,
    /// The manifest lists a fragment twice.
    RepeatedFragment,
    /// Rows share a primary key.
    RepeatedKey,
    /// The reader looks for a clone's fragment reuse index in the wrong table.
    ReuseElsewhere,
    /// A column was rewritten in place, and the index still covers it.
    RewrittenButCovered,
    /// Stale entries were not looked for.
    Stale,
    /// The reader uses old entries of rows that a delta covers.
    StaleEntries,
    /// The reader uses old entries of rows that no segment covers.
    StaleUncovered,
    /// A note: a JSON index records a lower version than its target has.
    StampedBelowTarget,
    /// The reader refuses to write to the table.
    TableReadOnly,
    /// The reader refuses to open the table.
    TableTooNew,
    /// A JSON index wraps files that are too new for the reader, which uses them.
    TargetTooNew,
    /// A JSON index records another type than its files hold.
    TypeContradictsFiles,
    /// The segments of a JSON index hold different types.
    TypesDisagree,
    /// A segment records no coverage.
    UnknownCoverage,
    /// A JSON index records a type that no release knows.
    UnknownDataType,
    /// The table has a feature that the audit does not know.
    UnknownFeature,
    /// The reader does not know what a JSON index wraps.
    UnknownTarget,
    /// The audit does not know the index's type.
    UnknownType,
    /// A btree's entries are out of order, or outside their page's bounds.
    UnsortedPages,
    /// A note: the reader never uses the index.
    UnusedIndex,
    /// `--no-verify` has left the entries and the answers unchecked.
    Unverified,
    /// A JSON index has a type that no query can use.
    UselessType,
    /// The reader's answer to a sampled query differs from the rows.
    WrongAnswers,
    /// A stored bound leads a search past rows.
    WrongBounds,
    /// An entry has a value that its row does not have.
    WrongEntries,
    /// A stored text length is wrong, and so are scores.
    WrongLengths,
}

impl CheckId {
    /// What it says is wrong with an index, or left open.
    pub fn aspect(self) -> Aspect {
        use CheckId::*;
        match self {
            DamagedFile | Files | ForeignIndex => Aspect::Files,
            DeadEntries | DoubledEntries | EarlyCoverage | MissingEntries | NotRemapped | NullElements | NullLists
            | RepeatedEntries | Stale | StaleEntries | StaleUncovered => Aspect::Rows,
            Damage | DoubtfulEntries | MergedStale | Mistyped | OtherStemmer | OtherStopWords | RewrittenButCovered
            | WrongEntries => Aspect::Values,
            BrokenGraph | MisplacedVectors | PoorQuantizer | UnsortedPages | WrongBounds | WrongLengths => {
                Aspect::Structure
            }
            AddressesReadAsIds | Answers | LostFragment | LowRecall | NullsUnderNot | RemapNotApplied | UnusedIndex
            | WrongAnswers => Aspect::Answers,
            _ => Aspect::Metadata,
        }
    }
}
