//! The stable names of the kinds of finding.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CheckId {
    AddressesReadAsIds,
    Answers,
    BlocksOptimize,
    Coverage,
    Damage,
    DamagedFile,
    DataNotChecked,
    DeadEntries,
    DeletedByReader,
    Details,
    DoubledEntries,
    DoubtfulEntries,
    EarlyCoverage,
    Files,
    HiddenFromReader,
    KindsDisagree,
    LostFragment,
    MalformedCoverage,
    MalformedDetails,
    MergedStale,
    MissingColumn,
    MissingData,
    MissingEntries,
    MissingVersion,
    Mistyped,
    NoData,
    NoRecordedType,
    NotCompared,
    NotRemapped,
    NotVerified,
    NullLists,
    NullsUnderNot,
    OtherStemmer,
    OtherStopWords,
    Overlap,
    Readers,
    RemapNotApplied,
    RepeatedEntries,
    RepeatedFragment,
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
    Unverified,
    UselessType,
    WrongAnswers,
    WrongEntries,
}

impl CheckId {
    /// Whether it is inferred from metadata, and the entries themselves would tell.
    pub fn is_about_entries(self) -> bool {
        use CheckId::*;
        matches!(
            self,
            EarlyCoverage
                | MergedStale
                | NotRemapped
                | NullLists
                | OtherStemmer
                | RemapNotApplied
                | RewrittenButCovered
                | StaleEntries
                | StaleUncovered
                | UnsortedPages
                | Unverified
        )
    }

    /// Whether a release that lacks a part of the format is the only cause.
    pub fn is_about_age(self) -> bool {
        use CheckId::*;
        matches!(self, DeletedByReader | HiddenFromReader | TableReadOnly | TableTooNew | TargetTooNew | UnknownTarget)
    }
}
