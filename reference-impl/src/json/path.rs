//! DET-14: the grammar of a path.

use crate::{Result, undefined};

const NOT_IN_NAMES: &str = r#"!"$%'()*+,-./:<=>?@[\]{|}"#;

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Key(String),
    Element(usize),
}

pub(crate) fn steps(path: &str) -> Result<Vec<Step>> {
    parse(path).ok_or_else(|| undefined(format!("the path `{path}`")))
}

fn parse(path: &str) -> Option<Vec<Step>> {
    let (mut rest, mut steps) = (path.trim_matches(' '), Vec::new());
    if !take(&mut rest, '$') && !rest.starts_with(['.', '[']) {
        steps.push(Step::Key(name(&mut rest).filter(|name| !starts_like_a_float(name))?));
    }
    while !rest.is_empty() {
        skip_spaces(&mut rest);
        steps.push(step(&mut rest)?);
    }
    Some(steps)
}

fn step(rest: &mut &str) -> Option<Step> {
    if take(rest, '.') {
        return quoted(rest).or_else(|| name(rest)).map(Step::Key);
    }
    take(rest, '[').then_some(())?;
    skip_spaces(rest);
    let step = quoted(rest).map(Step::Key).or_else(|| position(rest).map(Step::Element))?;
    skip_spaces(rest);
    take(rest, ']').then_some(step)
}

fn name(rest: &mut &str) -> Option<String> {
    let name = take_while(rest, |c| c > ' ' && !NOT_IN_NAMES.contains(c));
    (!name.is_empty()).then(|| name.to_owned())
}

fn starts_like_a_float(name: &str) -> bool {
    let after_digits = name.trim_start_matches(|c: char| c.is_ascii_digit());
    after_digits != name && after_digits.starts_with(['e', 'E'])
}

fn quoted(rest: &mut &str) -> Option<String> {
    let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
    let key = strings.next()?.ok().filter(|key| rest.starts_with('"') && !key.is_empty())?;
    *rest = &rest[strings.byte_offset()..];
    Some(key)
}

fn position(rest: &mut &str) -> Option<usize> {
    take_while(rest, |c| c.is_ascii_digit()).parse::<i32>().ok()?.try_into().ok()
}

fn skip_spaces(rest: &mut &str) {
    *rest = rest.trim_start_matches(' ');
}

fn take(rest: &mut &str, symbol: char) -> bool {
    rest.strip_prefix(symbol).map(|after| *rest = after).is_some()
}

fn take_while<'a>(rest: &mut &'a str, fits: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !fits(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}
