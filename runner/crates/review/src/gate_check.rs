//! An exhaustive check of the version gate, for every pair of a writer's scheme and a reader's.

use conformance_spec::model::Scheme;
use reference_impl::rules::version::{self, Stamp};

/// How a writer stamps, or a reader gates.
#[derive(Clone, Copy)]
pub enum Practice {
    /// Only the wrapper's version counts, as in Lance up to 14. It breaks VER-6, so the reference lacks it.
    WrapperOnly,
    Specified(Scheme),
}

impl Practice {
    fn all() -> impl Iterator<Item = Self> {
        [Self::WrapperOnly].into_iter().chain(Scheme::ALL.iter().copied().map(Self::Specified))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::WrapperOnly => "wrapper-only",
            Self::Specified(scheme) => scheme.name(),
        }
    }

    fn stamp(self, written: Versions) -> Stamp {
        match self {
            Self::WrapperOnly => Stamp { index_version: written.wrapper, target_version: None },
            Self::Specified(scheme) => version::stamp(scheme, written.wrapper, written.target),
        }
    }

    fn admits(self, stamp: Stamp, ceilings: Versions) -> bool {
        match self {
            Self::WrapperOnly => stamp.index_version <= ceilings.wrapper,
            Self::Specified(scheme) => version::admits_wrapped(scheme, stamp, ceilings.wrapper, ceilings.target),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Versions {
    pub wrapper: i32,
    pub target: i32,
}

/// A segment in front of a reader.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Encounter {
    pub written: Versions,
    pub ceilings: Versions,
}

impl Encounter {
    /// Least first: by the sum of the four numbers, then by the numbers in turn.
    fn all_up_to(highest: Versions) -> Vec<Self> {
        let versions = || {
            (0..=highest.wrapper)
                .flat_map(move |wrapper| (0..=highest.target).map(move |target| Versions { wrapper, target }))
        };
        let mut all: Vec<Self> =
            versions().flat_map(|written| versions().map(move |ceilings| Self { written, ceilings })).collect();
        all.sort_by_key(|&Self { written, ceilings }| {
            written.wrapper + written.target + ceilings.wrapper + ceilings.target
        });
        all
    }

    fn is_readable(self) -> bool {
        self.written.wrapper <= self.ceilings.wrapper && self.written.target <= self.ceilings.target
    }
}

/// The least encounter of each kind that a pair of schemes gets wrong.
pub struct Row {
    pub writer: Practice,
    pub reader: Practice,
    pub uses_unreadable: Option<Encounter>,
    pub hides_readable: Option<Encounter>,
}

pub struct GateCheck {
    pub tables: [(String, Vec<Row>); 2],
}

impl GateCheck {
    /// Tries every version and ceiling from 0 to `highest`.
    pub fn run(highest: i32) -> Self {
        let title = format!("The least wrong decision, with all versions and ceilings from 0 to {highest}:");
        let second_title = "The same, while the wrapper's version and its ceiling are both 0:".to_owned();
        let rows = |wrapper| rows(&Encounter::all_up_to(Versions { wrapper, target: highest }));
        Self { tables: [(title, rows(highest)), (second_title, rows(0))] }
    }
}

fn rows(encounters: &[Encounter]) -> Vec<Row> {
    let row = |(writer, reader): (Practice, Practice)| {
        let is_used = |met: &Encounter| reader.admits(writer.stamp(met.written), met.ceilings);
        Row {
            writer,
            reader,
            uses_unreadable: encounters.iter().copied().find(|met| is_used(met) && !met.is_readable()),
            hides_readable: encounters.iter().copied().find(|met| !is_used(met) && met.is_readable()),
        }
    };
    Practice::all().flat_map(|writer| Practice::all().map(move |reader| (writer, reader))).map(row).collect()
}
