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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CheckId {
    AddressesReadAsIds,
    Answers,
    AnswersDiffer,
    BlocksOptimize,
    BrokenGraph,
    BypassedCommitStore,
    Coverage,
    Damage,
    DamagedFile,
    DataNotChecked,
    DeadEntries,
    DeletedByReader,
    Details,
    DoesNotOpen,
    DoubledEntries,
    DoubtfulEntries,
    EarlyCoverage,
    Files,
    ForeignIndex,
    HiddenFromReader,
    IndexVanished,
    KindsDisagree,
    LostFragment,
    LowRecall,
    MalformedCoverage,
    MalformedDetails,
    MergedStale,
    MisplacedVectors,
    MissingColumn,
    MissingData,
    MissingEntries,
    MissingVersion,
    Mistyped,
    MixedFleet,
    MixedManifestNames,
    NoRecordedType,
    NotRemapped,
    NotVerified,
    NullLists,
    NullsUnderNot,
    OtherStemmer,
    OtherStopWords,
    Overlap,
    OwnQuery,
    PoorQuantizer,
    Readers,
    RemapNotApplied,
    RepeatedEntries,
    RepeatedFragment,
    RepeatedKey,
    ReuseElsewhere,
    RewrittenButCovered,
    Stale,
    StaleEntries,
    StaleUncovered,
    StampedBelowTarget,
    TableReadOnly,
    TableTooNew,
    TargetTooNew,
    TypeContradictsFiles,
    TypesDisagree,
    UnknownCoverage,
    UnknownDataType,
    UnknownFeature,
    UnknownTarget,
    UnknownType,
    UnsortedPages,
    UnusedIndex,
    Unverified,
    UselessType,
    WrongAnswers,
    WrongBounds,
    WrongEntries,
    WrongLengths,
}

impl CheckId {
    /// What it says is wrong with an index, or left open.
    pub fn aspect(self) -> Aspect {
        use CheckId::*;
        match self {
            DamagedFile | Files | ForeignIndex => Aspect::Files,
            DeadEntries | DoubledEntries | EarlyCoverage | MissingEntries | NotRemapped | NullLists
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
