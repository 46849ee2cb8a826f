//! The filters that put a scalar index to work, built from sampled cells. A cell only ever becomes a literal.

use std::{cmp::Ordering, collections::HashSet};

use anyhow::Result;
use conformance_spec::{
    model::{DataType, Predicate},
    wording::clip,
};
use reference_impl::rules::{query, recovery};
use roaring::RoaringTreemap;

use super::asker::{self, Asker, Difference, Reply, Truth};
use crate::{
    CheckId,
    read::{
        cells::Cell,
        literal::{literal, quoted},
        sample::{Sample, Sampled, spread},
        shapes::{self, Envelope},
    },
    reader::{self, ROW_ID},
    table::{Column, Segment},
};

const VALUES: usize = 6;
/// Characters of a text that a substring search asks for.
const NEEDLE_CHARS: usize = 12;
const TRIGRAM: usize = 3;
/// In a larger table, only `--deep` asks for ranges that hold most rows.
const MOST_ROWS_FOR_WIDE_RANGES: u64 = 200_000;
/// A longer value makes no literal.
const MOST_LITERAL_BYTES: usize = 4096;

#[derive(Clone)]
enum Test<'a> {
    IsNull,
    Equals(Cell<'a>),
    /// Strictly. NULL is no bound.
    Between(Cell<'a>, Cell<'a>),
    HasLabel(Cell<'a>),
    Contains(&'a str),
    Touches(Envelope),
    Not(Box<Test<'a>>),
}

/// What a filter says of a row.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Is(bool),
    Null,
    /// Engines differ, or we cannot tell.
    Open,
}

impl Test<'_> {
    fn of(&self, row: &Sampled) -> Outcome {
        let cell = row.cells.get(row.at);
        let is_odd = |bound: &Cell| cell.is_nan() || (cell == Cell::Float(0.0) && cell == *bound);
        Outcome::Is(match self {
            _ if row.is_doubtful => return Outcome::Open,
            Self::IsNull => cell.is_null(),
            _ if cell.is_null() => return Outcome::Null,
            // NaN is the greatest value (QRY-10), but one with its sign set is the least in Arrow's order.
            Self::Between(_, high) if matches!(cell, Cell::Float(it) if it.is_nan() && it.is_sign_positive()) => {
                high.is_null()
            }
            Self::Equals(value) if is_odd(value) => return Outcome::Open,
            Self::Between(low, high) if is_odd(low) || is_odd(high) => return Outcome::Open,
            Self::Equals(value) => cell == *value,
            Self::Between(low, high) => {
                (low.is_null() || low.is_below(cell)) && (high.is_null() || cell.is_below(*high))
            }
            Self::HasLabel(label) => {
                let labels = Vec::from_iter(
                    row.cells.items(row.at).into_iter().flat_map(|(items, range)| range.map(|it| items.get(it))),
                );
                if labels.iter().any(|it| it.is_null() || *it == Cell::Float(0.0)) {
                    return Outcome::Open;
                }
                labels.contains(label)
            }
            Self::Contains(needle) => String::from_utf8_lossy(row.cells.bytes(row.at)).contains(needle),
            // A shape touches a box for sure if the box holds its envelope, and not if the two are apart.
            &Self::Touches(area) => match shapes::envelope(&row.cells, row.at).filter(|&it| it != shapes::NOWHERE) {
                Some(own) if shapes::joined(own, area) == area => true,
                Some(own) if (0..2).any(|axis| own[axis] > area[axis + 2] || own[axis + 2] < area[axis]) => false,
                _ => return Outcome::Open,
            },
            Self::Not(test) => match test.of(row) {
                Outcome::Is(holds) => !holds,
                other => return other,
            },
        })
    }

    fn sql(&self, operand: &str, logical_type: &str) -> Option<String> {
        let literal = |cell: &Cell| literal(*cell, logical_type).filter(|text| text.len() < MOST_LITERAL_BYTES);
        Some(match self {
            Self::IsNull => format!("{operand} IS NULL"),
            Self::Equals(value) => format!("{operand} = {}", literal(value)?),
            Self::Between(Cell::Null, high) => format!("{operand} < {}", literal(high)?),
            Self::Between(low, Cell::Null) => format!("{operand} > {}", literal(low)?),
            Self::Between(low, high) => format!("{operand} > {} AND {operand} < {}", literal(low)?, literal(high)?),
            Self::HasLabel(label) => format!("array_has_any({operand}, [{}])", literal(label)?),
            Self::Contains(needle) => format!("contains({operand}, {})", quoted(needle)),
            Self::Touches([left, low, right, high]) => format!(
                "st_intersects({operand}, st_geomfromtext('POLYGON(({left} {low}, {right} {low}, {right} {high}, {left} {high}, {left} {low}))'))"
            ),
            Self::Not(test) => format!("NOT ({})", test.sql(operand, logical_type)?),
        })
    }
}

/// The path and the type of the values that filters take through a JSON index. `None` if none may use it (QRY-7).
pub fn json_source(segment: &Segment) -> Option<(&str, DataType)> {
    let json = segment.json().filter(|json| query::serves_key(&json.path, key_of(&json.path)))?;
    let told = recovery::authoritative_type(json.target_data_type, segment.type_in_files()).ok()?;
    Some((json.path.as_str(), told.map_or(DataType::Utf8, |(data_type, _)| data_type)))
        .filter(|it| it.1.accessor().is_some())
}

fn key_of(path: &str) -> &str {
    path.strip_prefix("$.").unwrap_or(path)
}

/// Returns whether a negation was asked over a row that is NULL.
pub fn check(asker: &mut Asker, column: &Column, segment: &Segment, sample: &Sample) -> Result<bool> {
    let json = json_source(segment);
    let typed = json.and_then(|(_, data_type)| data_type.row());
    let accessor = typed.and_then(|row| row.accessor).unwrap_or_default();
    let logical_type = typed.map_or(column.leaf_type.as_str(), |row| row.in_files);
    let mut operands = [column.identifier(), column.standard_identifier()]
        .map(|name| json.map_or(name.clone(), |(path, _)| format!("{accessor}({name}, {})", quoted(key_of(path)))));
    let serves =
        segment.storage.filter(|_| json.is_some() || segment.json().is_none()).map_or(&[][..], |it| it.traits().serves);
    let nulls: RoaringTreemap =
        sample.rows.iter().filter(|row| row.cells.is_null(row.at)).map(|row| row.name).collect();
    let mut has_negated_null = false;
    for test in tests(asker, serves, sample) {
        let selects = |row: &Sampled| {
            (row.name, Some(test.of(row)).filter(|&it| it != Outcome::Open).map(|it| it == Outcome::Is(true)))
        };
        let (truth, is_null_test) = (Truth::of(sample.rows.iter().map(selects)), matches!(test, Test::IsNull));
        let negated_nulls = Some(&nulls).filter(|nulls| matches!(test, Test::Not(_)) && !nulls.is_empty());
        let ask = |asker: &mut Asker, operand: &str| {
            let Some(sql) = test.sql(operand, logical_type) else {
                asker.leave_out("a filter", "SQL has no literal for the sampled values");
                return Ok(Asked::Not);
            };
            Filter { sql: &sql, truth: &truth, negated_nulls }.ask_thinned(asker, sample)
        };
        let mut asked = ask(asker, &operands[0])?;
        // Not every engine's SQL has Lance's quotes.
        if is_null_test && asked == Asked::Unsupported {
            operands.reverse();
            asked = ask(asker, &operands[0])?;
        }
        has_negated_null |= negated_nulls.is_some() && asked == Asked::Whole;
        if !is_null_test {
            asker.note_value(matches!(asked, Asked::Whole | Asked::Cut));
        }
    }
    // A substring index is not used for the negation of every needle, so right answers do not clear it.
    Ok(has_negated_null && (asker.has_mistakes() || !serves.contains(&Predicate::Contains)))
}

fn tests<'a>(asker: &Asker, serves: &[Predicate], sample: &'a Sample) -> Vec<Test<'a>> {
    let (count, mut values) = (asker.many(VALUES), Vec::new());
    let rows = Vec::from_iter(sample.rows.iter().filter(|row| !row.is_doubtful && !row.cells.is_null(row.at)));
    rows.iter().for_each(|row| row.cells.leaves(row.at, &mut |cells, at| values.push(cells.get(at))));
    values.retain(|value| !value.is_nan() && !matches!(value, Cell::Nested(_)));
    values.sort_by(|a, b| a.order(*b).unwrap_or(Ordering::Equal));
    values.dedup();
    // Of rows from all over the table, which evenly spread values need not be.
    let mut chosen = spread(&values, count / 2);
    spread(&rows, count).iter().for_each(|row| {
        row.cells.leaves(row.at, &mut |cells, at| {
            chosen.extend(
                Some(cells.get(at)).filter(|it| !chosen.contains(it) && chosen.len() < 2 * count && !it.is_nan()),
            );
        })
    });
    let mut tests: Vec<Test> = if serves.contains(&Predicate::Spatial) {
        let envelopes = spread(&rows, count).into_iter().filter_map(|row| shapes::envelope(&row.cells, row.at));
        let widened = |it: Envelope| [0, 1, 2, 3].map(|at| it[at] + [-1e-3, 1e-3][at / 2] * (1.0 + it[at].abs()));
        envelopes.filter(|it| it.iter().all(|number| number.is_finite())).map(widened).map(Test::Touches).collect()
    } else if serves.contains(&Predicate::Labels) {
        chosen.into_iter().map(Test::HasLabel).collect()
    } else if serves.contains(&Predicate::Contains) {
        needles(&chosen, &values).into_iter().map(Test::Contains).collect()
    } else {
        chosen.into_iter().filter(|_| serves.contains(&Predicate::Equality)).map(Test::Equals).collect()
    };
    let is_small = asker.is_deep || asker.census.all.len() <= MOST_ROWS_FOR_WIDE_RANGES;
    let negated = if is_small { 2 } else { usize::from(rows.len() < sample.rows.len()) };
    tests.extend(Vec::from_iter(tests.iter().take(negated).map(|test| Test::Not(Box::new(test.clone())))));
    tests.insert(0, Test::IsNull);
    if let Some((&lowest, &highest)) = values.first().zip(values.last()).filter(|_| serves.contains(&Predicate::Range))
    {
        // A stale entry may hold a value that no row has now. Ranges that tile all values reach it too.
        tests.extend([Test::Between(Cell::Null, lowest), Test::Between(highest, Cell::Null)]);
        let (tiles, narrow) = (spread(&values, count), Vec::from_iter(values.windows(3).map(|it| [it[0], it[2]])));
        let bounds = if is_small { tiles.windows(2).map(|it| [it[0], it[1]]).collect() } else { spread(&narrow, 2) };
        tests.extend(bounds.into_iter().map(|[low, high]| Test::Between(low, high)));
    }
    tests
}

/// Words come first, and so are the ones to be negated: an fm index is not used to negate a needle with a space in it.
/// One needle has no ASCII, if some value allows it, since an ngram index may hold nothing else.
fn needles<'a>(chosen: &[Cell<'a>], all: &[Cell<'a>]) -> Vec<&'a str> {
    let text = |cell: &Cell<'a>| if let Cell::Bytes(bytes) = *cell { str::from_utf8(bytes).ok() } else { None };
    let run_of = |cell: &Cell<'a>, fits: fn(char) -> bool| {
        text(cell)?.split(|c| !fits(c)).find(|run| run.chars().count() >= TRIGRAM)
    };
    let words = chosen.iter().filter_map(|cell| run_of(cell, char::is_alphanumeric)).take(2);
    let foreign = all.iter().find_map(|cell| run_of(cell, |c| !c.is_ascii() && !c.is_whitespace()));
    let end = |text: &'a str| Some(&text[text.char_indices().rev().take(NEEDLE_CHARS).last()?.0..]);
    let mut seen = HashSet::new();
    words.chain(foreign).chain(chosen.iter().filter_map(text)).filter_map(end).filter(|&it| seen.insert(it)).collect()
}

struct Filter<'a> {
    sql: &'a str,
    truth: &'a Truth,
    /// Under a negation: the sampled rows that are NULL.
    negated_nulls: Option<&'a RoaringTreemap>,
}

#[derive(Clone, Copy, PartialEq)]
enum Asked {
    Whole,
    /// The answer has reached its limit.
    Cut,
    Unsupported,
    /// The answer says nothing about the index.
    Not,
}

impl Filter<'_> {
    /// Of a filter that selects much of a large table, only the rows with some of the ids are asked for.
    fn ask_thinned(&self, asker: &mut Asker, sample: &Sample) -> Result<Asked> {
        let selected = &self.truth.selected;
        let expected = selected.len() * asker.census.all.len() / (sample.rows.len() as u64).max(1);
        // An odd stride, because addresses in different fragments differ by a power of two.
        let stride = (4 * expected / asker.most_hits() as u64) | 1;
        let kept = self.negated_nulls.unwrap_or(selected).max().filter(|_| stride > 1 && !sample.is_whole);
        if let Some(rest) = kept.map(|name| name % stride) {
            let selected = selected.iter().filter(|name| name % stride == rest).collect();
            let (sql, within) = (format!("({}) AND {ROW_ID} % {stride} = {rest}", self.sql), self.truth.within.clone());
            let asked = Filter { sql: &sql, truth: &Truth { within, selected }, ..*self }.ask(asker)?;
            if matches!(asked, Asked::Whole | Asked::Cut) {
                return Ok(asked);
            }
        }
        self.ask(asker)
    }

    fn ask(&self, asker: &mut Asker) -> Result<Asked> {
        let (mut query, shown) = (reader::ids(asker.most_hits()), clip(self.sql, 200));
        query.filter = Some(self.sql.to_owned());
        let judge = |asker: &Asker, reply: &Reply| match reply {
            Reply::Rows(hits) => asker.difference(hits, self.truth, false),
            Reply::Raised(why) | Reply::Unsupported(why) => Some(asker::of_no_row(format!("raised ({why})"))),
        };
        let reply = asker.ask(query.clone())?;
        if let Reply::Unsupported(why) = &reply {
            asker.leave_out(&shown, why);
            return Ok(Asked::Unsupported);
        }
        let difference = judge(asker, &reply);
        // Where a scan goes wrong in the same way, the reader takes the filter to mean something else, or does not take it.
        if let Some((how, rows)) = &difference {
            let scanned = asker.reader.scan(query).map(asker::reply).transpose()?;
            let scanned = scanned.unwrap_or_else(|| Reply::Unsupported(String::new()));
            if judge(asker, &scanned).is_some_and(|(_, same)| same == *rows) {
                asker.leave_out(&shown, &format!("it {how}, and no scan does better"));
                return Ok(Asked::Not);
            }
        }
        let is_by_nulls =
            |(_, rows): &Difference| !rows.is_empty() && self.negated_nulls.is_some_and(|it| rows.is_subset(it));
        let like = difference.as_ref().is_some_and(is_by_nulls).then_some(CheckId::NullsUnderNot);
        match &reply {
            Reply::Raised(why) => asker.enter_error(&shown, why),
            _ => asker.enter(&shown, difference, like),
        }
        Ok(if matches!(reply, Reply::Rows(hits) if hits.len() >= asker.most_hits()) {
            Asked::Cut
        } else {
            Asked::Whole
        })
    }
}
