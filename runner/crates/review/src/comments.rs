//! The comments of .proto files. Lance keeps many of its rules there.

use std::collections::{BTreeMap, BTreeSet};

use prost_reflect::{EnumDescriptor, FileDescriptor};

use crate::{
    change::{Change, Severity},
    protos::Protos,
    schema, words,
};

/// What stands before the name of a declaration, in the subject of a change.
pub const SUBJECT: &str = "comment on ";

struct Commented {
    subject: String,
    place: String,
    text: String,
}

/// A declaration that is new or gone is reported as such. A new one's comment counts only if it states a rule.
pub fn compare(old: &Protos, new: &Protos) -> Vec<Change> {
    let successors = schema::successors(old, new);
    let renamed = |key: String| {
        let (owner, member) = key.split_at(key.find(' ').unwrap_or(key.len()));
        successors.get(owner).map_or(key.clone(), |successor| format!("{successor}{member}"))
    };
    let before: BTreeMap<String, String> = all(old).into_iter().map(|(key, was)| (renamed(key), was.text)).collect();
    let change = |(key, is): (String, Commented)| {
        let now = words_of(&is.text);
        let is_must = |word: &&str| word.trim_matches(|c: char| !c.is_alphabetic()).eq_ignore_ascii_case("must");
        let (was, reason) = match before.get(&key) {
            Some(was) => (words_of(was), "the comment changed: check that stored data keeps its meaning"),
            None if now.iter().any(is_must) => (Vec::new(), "a new rule: check that older releases can do without it"),
            None => return None,
        };
        let hunks = words::diff(&was, &now);
        let change = Change::new(Severity::Risky, format!("{SUBJECT}{}", is.subject), reason).at(is.place.clone());
        (!hunks.is_empty()).then(|| Change { is_comment: true, ..change.showing(words::lines(hunks)) })
    };
    all(new).into_iter().filter_map(change).collect()
}

/// Without the marks that only frame a line of a comment, as in `///`, `//!` and ` * `.
fn words_of(text: &str) -> Vec<&str> {
    let is_frame = |word: &&str| word.chars().all(|c| matches!(c, '/' | '!' | '*'));
    text.lines().flat_map(|line| line.split_whitespace().skip_while(is_frame)).collect()
}

/// By a key that a change of name or of order leaves alone, where there is one.
fn all(side: &Protos) -> BTreeMap<String, Commented> {
    let mut found = BTreeMap::new();
    for file in side.pool.files() {
        let Some(source) = side.source(&file) else { continue };
        let (mut declarations, mut loose) = (declarations(&file), comments_in(source));
        let locations = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
        for location in locations {
            let Some((key, subject)) = declarations.remove(&location.path) else { continue };
            let comments = location
                .leading_detached_comments
                .iter()
                .chain(&location.leading_comments)
                .chain(&location.trailing_comments);
            let text = comments.map(String::as_str).collect::<Vec<_>>().join("\n");
            // The compiler gives a comment without its position, so it is found again by its words.
            for line in text.lines().map(words_of).filter(|line| !line.is_empty()) {
                loose.iter().position(|other| *other == line).map(|position| loose.remove(position));
            }
            let place = side.place_at(&file, location.span.first().copied());
            found.insert(key, Commented { subject, place, text });
        }
        let text = loose.concat().join(" ");
        found.insert(
            format!("file {}", file.name()),
            Commented { subject: file.name().to_owned(), place: side.place_at(&file, None), text },
        );
    }
    found
}

/// The key and the full name of each declaration, by its path in the file.
fn declarations(file: &FileDescriptor) -> BTreeMap<Vec<i32>, (String, String)> {
    let mut found = BTreeMap::new();
    let mut add = |path: &[i32], key: String, name: &str| found.insert(path.to_vec(), (key, name.to_owned()));
    let (mut messages, mut enums): (Vec<_>, Vec<EnumDescriptor>) = (file.messages().collect(), file.enums().collect());
    while let Some(message) = messages.pop() {
        add(message.path(), message.full_name().to_owned(), message.full_name());
        for field in message.fields() {
            add(field.path(), format!("{} {}", message.full_name(), field.number()), field.full_name());
        }
        for oneof in message.oneofs() {
            add(oneof.path(), format!("{} {}", message.full_name(), oneof.name()), oneof.full_name());
        }
        messages.extend(message.child_messages());
        enums.extend(message.child_enums());
    }
    for enumeration in enums {
        let (name, mut numbers) = (enumeration.full_name(), BTreeSet::new());
        add(enumeration.path(), name.to_owned(), name);
        for value in enumeration.values() {
            let alias = if numbers.insert(value.number()) { "" } else { value.name() };
            add(value.path(), format!("{name} {} {alias}", value.number()), &format!("{name}.{}", value.name()));
        }
    }
    found
}

/// The words of each line of each comment, also of those that belong to no declaration.
fn comments_in(source: &str) -> Vec<Vec<&str>> {
    let (mut lines, mut rest) = (Vec::new(), source);
    while let Some(start) = rest.find(['/', '"', '\'']) {
        let (mark, after) = rest[start..].split_at(1);
        let end = match (mark, after.as_bytes().first()) {
            ("/", Some(b'/')) => "\n",
            ("/", Some(b'*')) => "*/",
            ("/", _) => "",
            (quote, _) => quote,
        };
        let (is_comment, mut is_escaped) = (mark == "/" && !end.is_empty(), false);
        let inside = &after[usize::from(is_comment)..];
        let mut closes = |(at, c): &(usize, char)| {
            let escapes_next = !is_escaped && *c == '\\' && !is_comment;
            !std::mem::replace(&mut is_escaped, escapes_next) && inside[*at..].starts_with(end)
        };
        let length = inside.char_indices().find(&mut closes).map_or(inside.len(), |(at, _)| at);
        lines.extend(inside[..length].lines().map(words_of).filter(|line| is_comment && !line.is_empty()));
        rest = inside.get(length + end.len()..).unwrap_or_default();
    }
    lines
}
