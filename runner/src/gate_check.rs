//! An exhaustive check of the version gate, for every pair of a writer's scheme and a reader's.

use conformance_spec::Scheme;
use reference_impl::version::{self, Stamp};

use crate::report::terminal::{BAD, BOLD, GOOD, WARN, paint};

const LEGEND: &str = "`w1 t2 / w0 t3` is wrapper version 1 over target version 2, met by a reader whose ceilings are 0 \
                      for the\nwrapper and 3 for the target. A reader can read a segment if neither version is above \
                      its ceiling.";
const COLUMNS: [&str; 4] = ["Writer", "Reader", "Uses what it cannot read", "Hides what it can read"];

/// How a writer stamps, or a reader gates.
#[derive(Clone, Copy)]
enum Practice {
    /// Only the wrapper's version counts, as in Lance up to 14. It breaks VER-6, so the reference lacks it.
    WrapperOnly,
    Specified(Scheme),
}

impl Practice {
    fn all() -> impl Iterator<Item = Self> {
        [Self::WrapperOnly].into_iter().chain(Scheme::ALL.iter().copied().map(Self::Specified))
    }

    fn name(self) -> &'static str {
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
struct Versions {
    wrapper: i32,
    target: i32,
}

/// A segment in front of a reader.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Encounter {
    written: Versions,
    ceilings: Versions,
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
struct Row {
    writer: Practice,
    reader: Practice,
    uses_unreadable: Option<Encounter>,
    hides_readable: Option<Encounter>,
}

impl Row {
    fn search(writer: Practice, reader: Practice, encounters: &[Encounter]) -> Self {
        let is_used = |met: &Encounter| reader.admits(writer.stamp(met.written), met.ceilings);
        Self {
            writer,
            reader,
            uses_unreadable: encounters.iter().copied().find(|met| is_used(met) && !met.is_readable()),
            hides_readable: encounters.iter().copied().find(|met| !is_used(met) && met.is_readable()),
        }
    }

    fn cells(&self) -> [String; 4] {
        let show = |least: Option<Encounter>| match least {
            None => "never".to_owned(),
            Some(Encounter { written, ceilings }) => {
                format!("w{} t{} / w{} t{}", written.wrapper, written.target, ceilings.wrapper, ceilings.target)
            }
        };
        [self.writer.name().into(), self.reader.name().into(), show(self.uses_unreadable), show(self.hides_readable)]
    }
}

pub struct GateCheck {
    tables: [(String, Vec<Row>); 2],
}

impl GateCheck {
    /// Tries every version and ceiling from 0 to `highest`.
    pub fn run(highest: i32) -> Self {
        let rows = |wrapper| {
            let encounters = Encounter::all_up_to(Versions { wrapper, target: highest });
            let pairs = Practice::all().flat_map(|writer| Practice::all().map(move |reader| (writer, reader)));
            pairs.map(|(writer, reader)| Row::search(writer, reader, &encounters)).collect()
        };
        Self {
            tables: [
                (
                    format!("The least wrong decision, with all versions and ceilings from 0 to {highest}:"),
                    rows(highest),
                ),
                ("The same, while the wrapper's version and its ceiling are both 0:".to_owned(), rows(0)),
            ],
        }
    }

    pub fn terminal(&self) -> String {
        let mut out = format!("{LEGEND}\n");
        for (title, rows) in &self.tables {
            let [writer, reader, uses, hides] = COLUMNS;
            out += &format!("\n{title}\n{}\n", paint(BOLD, format!("  {writer:16}{reader:16}{uses:26}{hides}")));
            for row in rows {
                let [writer, reader, uses, hides] = row.cells();
                let uses = paint(row.uses_unreadable.map_or(GOOD, |_| BAD), format!("{uses:26}"));
                let hides = paint(row.hides_readable.map_or(GOOD, |_| WARN), hides);
                out += &format!("  {writer:16}{reader:16}{uses}{hides}\n");
            }
        }
        out
    }

    pub fn markdown(&self) -> String {
        let mut out = format!("{LEGEND}\n");
        for (title, rows) in &self.tables {
            out += &format!("\n{title}\n\n| {} |\n|---|---|---|---|\n", COLUMNS.join(" | "));
            out.extend(rows.iter().map(|row| format!("| {} |\n", row.cells().join(" | "))));
        }
        out
    }
}
