//! Normative text that is in no rule: preambles, terms and tables, and Lance's own pages on its format.

use std::collections::BTreeSet;

use crate::{
    change::{Change, Severity},
    rules::rule_id,
    tree::Texts,
    words::{self, Hunk},
};

/// Markdown files, and the folder to put before their names.
pub struct Pages {
    pub folder: String,
    pub texts: Texts,
    /// Their rules are compared by themselves, and are left out here.
    pub have_rules: bool,
}

struct Word<'a> {
    text: &'a str,
    line: usize,
    heading: &'a str,
}

pub fn compare(old: &Pages, new: &Pages) -> Vec<Change> {
    let mut changes = Vec::new();
    for name in old.texts.keys().chain(new.texts.keys()).collect::<BTreeSet<_>>() {
        let (before, after) = (old.words(name), new.words(name));
        let [old_texts, new_texts] =
            [&before, &after].map(|words| words.iter().map(|word| word.text).collect::<Vec<_>>());
        // Words that were only removed belong where they stood.
        let locate = |hunk: &Hunk| {
            let (was, is) = (before.get(hunk.start.0), after.get(hunk.start.1));
            let is_removed =
                was.is_some_and(|was| is.is_none_or(|is| is.heading != was.heading && !hunk.text.contains("{+")));
            if is_removed {
                was.map(|word| (word.heading, &old.folder, word.line))
            } else {
                is.map(|word| (word.heading, &new.folder, word.line))
            }
        };
        let mut sections: Vec<(_, Vec<Hunk>)> = Vec::new();
        for hunk in words::diff(&old_texts, &new_texts) {
            let Some(place) = locate(&hunk) else { continue };
            match sections.last_mut().filter(|((heading, ..), _): &&mut ((&str, _, _), _)| *heading == place.0) {
                Some((_, hunks)) => hunks.push(hunk),
                None => sections.push((place, vec![hunk])),
            }
        }
        let reason = match (old.texts.contains_key(name), new.texts.contains_key(name)) {
            (false, _) => "a new page: check that stored tables obey it",
            (_, false) => "the page is gone: nobody may rely on it any longer",
            _ => "the text changed: check that what rests on it keeps its meaning",
        };
        for ((heading, folder, line), hunks) in sections {
            let subject =
                if heading.is_empty() { format!("text of {name}") } else { format!("text of {name}: {heading}") };
            changes.push(
                Change::new(Severity::Risky, subject, reason)
                    .at(format!("{folder}{name}:{line}"))
                    .showing(words::lines(hunks)),
            );
        }
    }
    changes
}

impl Pages {
    fn words(&self, name: &str) -> Vec<Word<'_>> {
        let (mut found, mut heading, mut is_in_rule, mut is_code) = (Vec::new(), "", false, false);
        for (text, line) in self.texts.get(name).into_iter().flat_map(|text| text.lines()).zip(1..) {
            // A rule ends where `rules::parse` ends it.
            if text.starts_with("## ") || text.starts_with("### ") {
                is_in_rule = self.have_rules && rule_id(text).is_some();
            }
            if let Some((_, title)) =
                text.split_once(' ').filter(|(marks, _)| !marks.is_empty() && marks.bytes().all(|byte| byte == b'#'))
            {
                heading = title.trim();
            }
            // The marks of a quotation move when it is wrapped, and a table's rule stretches with its columns.
            let is_table_rule = text.contains('|') && text.contains('-') && text.chars().all(|c| "|-: ".contains(c));
            let content = if is_in_rule || is_table_rule { "" } else { text.trim_start().trim_start_matches("> ") };
            is_code ^= content.starts_with("```");
            // Elsewhere an indent comes and goes with the wrapping.
            if text.starts_with([' ', '\t']) && !content.is_empty() && (is_code || is_list_item(content)) {
                found.push(Word { text: "(indented)", line, heading });
            }
            let cells = content.split_whitespace().flat_map(|word| word.split_inclusive('|'));
            let parts = cells.flat_map(|cell| cell.strip_suffix('|').map_or([cell, ""], |word| [word, "|"]));
            found.extend(parts.filter(|text| !text.is_empty()).map(|text| Word { text, line, heading }));
        }
        found
    }
}

fn is_list_item(line: &str) -> bool {
    line.starts_with("- ") || line.starts_with("* ")
}
