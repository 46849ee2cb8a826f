//! A query's answer: rows as a multiset, scores, and the indexes that served it.

use conformance_spec::{
    model::{Answer, Cells, Column, ColumnType, Query, QueryExpectation, Row, spelling},
    wording::count,
};
use serde_json::Value;

use super::{Comparison, only_in, scores_agree};

/// `previous` is the answer to the case's previous query.
pub fn compare(
    query: &Query,
    expect: &QueryExpectation,
    columns: &[Column],
    answer: &Answer,
    previous: Option<&Answer>,
) -> Comparison {
    let types = types_of(query, columns);
    let lines = |rows: &[Row]| rows.iter().map(|row| line(row, &types)).collect::<Vec<String>>();
    let actual = lines(&answer.rows);

    let most = most_rows(query).min(if query.is_approximate() { actual.len() } else { usize::MAX });
    let mut found = multisets(lines(&expect.rows), actual.clone(), most);
    let lacking: Vec<String> = only_in(&lines(&expect.includes), &actual).cloned().collect();
    if !lacking.is_empty() {
        let message = format!("wrong rows: {} missing that must be found", count(lacking.len(), "row"));
        found = found.and(Comparison::differs(message, lines(&expect.includes), actual.clone()));
    }
    let is_in_order = || {
        let (ranked, is_gapless) = (lines(&expect.rows), !query.is_approximate());
        let mut rest = ranked.iter();
        if is_gapless { ranked.starts_with(&actual) } else { actual.iter().all(|row| rest.any(|it| it == row)) }
    };
    if expect.in_order && !is_in_order() {
        found = found.and(Comparison::differs("the rows are in the wrong order", lines(&expect.rows), actual.clone()));
    }
    let scored = answer.scores.as_deref().map(|scores| with_scores(actual, scores));
    if let Some(golden) = &expect.scores {
        let golden = with_scores(lines(&expect.rows), golden);
        found = found.and(scores("the scores differ", Some(golden), scored.clone(), scores_agree));
    }
    if expect.same_scores {
        let earlier = previous.and_then(|answer| Some(with_scores(lines(&answer.rows), answer.scores.as_ref()?)));
        let same_bits = |a: f32, b: f32| a.to_bits() == b.to_bits();
        found = found.and(scores("the scores differ from the previous query's", earlier, scored, same_bits));
    }
    found.and(index_use(expect, answer, previous))
}

/// How many rows `limit` and `k` leave room for.
pub fn most_rows(query: &Query) -> usize {
    let after_offset = query.nearest.as_ref().map(|nearest| nearest.k.saturating_sub(query.offset.unwrap_or(0)));
    after_offset.into_iter().chain(query.limit).min().unwrap_or(usize::MAX)
}

pub fn types_of<'a>(query: &Query, columns: &'a [Column]) -> Vec<Option<&'a ColumnType>> {
    let selected = query.select.iter().filter(|_| !query.count);
    selected.map(|name| Column::find(columns, name).map(|column| &column.column_type)).collect()
}

pub fn line(row: &Row, types: &[Option<&ColumnType>]) -> String {
    let cell = |(position, cell): (usize, &Value)| match types.get(position).copied().flatten() {
        Some(column_type) => spelled(cell, column_type),
        None => cell.clone(),
    };
    row.iter().enumerate().map(cell).collect::<Value>().to_string()
}

/// One spelling for each value, so that `2` and `2.0` in a float column, or two layouts of one document, are equal.
fn spelled(cell: &Value, column_type: &ColumnType) -> Value {
    respelled(cell, column_type).unwrap_or_else(|| cell.clone())
}

/// `None` if the cell is to be taken as it is.
fn respelled(cell: &Value, column_type: &ColumnType) -> Option<Value> {
    let each = |item_type: &ColumnType| Some(cell.as_array()?.iter().map(|item| spelled(item, item_type)).collect());
    match column_type.cells() {
        Cells::Bool | Cells::Integer | Cells::Text => None,
        Cells::Float => Some(cell.as_f64()?.into()),
        Cells::Single => Some((cell.as_f64()? as f32).into()),
        Cells::Decimal(scale) => {
            Some(spelling::decimal(spelling::rescale(spelling::parse_decimal(cell.as_str()?)?, scale)?, scale).into())
        }
        Cells::Bytes => Some(cell.as_str()?.to_ascii_lowercase().into()),
        Cells::Date => Some(spelling::date(spelling::parse_date(cell.as_str()?)?).into()),
        Cells::Instant(_) => Some(spelling::instant(spelling::parse_instant(cell.as_str()?)?).into()),
        Cells::Document => Some(serde_json::from_str::<Value>(cell.as_str()?).ok()?.to_string().into()),
        Cells::List(item_type) => each(item_type),
        Cells::Vector(_, element) => each(&element.column_type()),
        Cells::Shape(_) => each(&ColumnType::Float64),
        Cells::Struct(fields) => {
            let members = cell.as_object().filter(|members| members.len() == fields.len())?;
            let member = |it: &Column| Some((it.name.clone(), spelled(members.get(&it.name)?, &it.column_type)));
            fields.iter().map(member).collect::<Option<_>>().map(Value::Object)
        }
    }
}

pub(super) fn multisets(mut expected: Vec<String>, mut actual: Vec<String>, most: usize) -> Comparison {
    // Shorter first puts 9 before 10.
    let order = |a: &String, b: &String| (a.len(), a).cmp(&(b.len(), b));
    expected.sort_by(order);
    actual.sort_by(order);
    let mut unmatched = expected.iter().peekable();
    let mut is_expected = |row: &String| {
        while unmatched.next_if(|candidate| order(candidate, row).is_lt()).is_some() {}
        unmatched.next_if(|&candidate| candidate == row).is_some()
    };
    let right = actual.iter().filter(|row| is_expected(row)).count();
    let wanted = expected.len().min(most);
    let (missing, extra) = (wanted.saturating_sub(right), actual.len() - right.min(wanted));
    let mut message = match (missing, extra) {
        (0, 0) => return Comparison::Agrees,
        (_, 0) => format!("wrong rows: {} missing", count(missing, "row")),
        (0, _) => format!("wrong rows: {} too many", count(extra, "row")),
        _ => format!("wrong rows: {} missing, {extra} too many", count(missing, "row")),
    };
    if wanted < expected.len() {
        message += &format!(" (any {wanted} of the expected rows are right)");
    }
    Comparison::differs(message, expected, actual)
}

pub(super) type Scored = Vec<(String, f32)>;

pub(super) fn with_scores(rows: Vec<String>, scores: &[f32]) -> Scored {
    let mut pairs: Scored = rows.into_iter().zip(scores.iter().copied()).collect();
    pairs.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    pairs
}

fn scores(message: &str, expected: Option<Scored>, actual: Option<Scored>, agree: fn(f32, f32) -> bool) -> Comparison {
    let (Some(expected), Some(actual)) = (expected, actual) else {
        return Comparison::Inconclusive("the adapter reports no scores".to_owned());
    };
    if expected.len() == actual.len() && expected.iter().zip(&actual).all(|(a, b)| a.0 == b.0 && agree(a.1, b.1)) {
        return Comparison::Agrees;
    }
    let shown = |pairs: Scored| pairs.iter().map(|(row, score)| format!("{row} {score:?}")).collect();
    Comparison::differs(message, shown(expected), shown(actual))
}

fn index_use(expect: &QueryExpectation, answer: &Answer, previous: Option<&Answer>) -> Comparison {
    if expect.indexes().next().is_none() {
        return Comparison::Agrees;
    }
    let Some(used) = &answer.indexes_used else {
        return Comparison::Inconclusive("the adapter does not report which indexes it used".to_owned());
    };
    if let Some(name) = expect.avoids.iter().find(|name| used.contains(name)) {
        let (expected, actual) = (vec![format!("{name} is skipped")], vec![format!("{name} is used")]);
        return Comparison::differs("the query used an index that it must skip", expected, actual);
    }
    let used_before = previous.and_then(|previous| previous.indexes_used.as_deref()).unwrap_or_default();
    if let Some(name) = expect.still_uses.iter().find(|name| used_before.contains(name) && !used.contains(name)) {
        let (expected, actual) = (vec![format!("{name} is used")], vec![format!("{name} is skipped")]);
        return Comparison::differs("the query no longer uses an index that it can read", expected, actual);
    }
    match expect.uses.iter().chain(&expect.still_uses).find(|name| !used.contains(name)) {
        Some(_) => Comparison::Inconclusive("the rows are right, but the index was not used".to_owned()),
        None => Comparison::Agrees,
    }
}
