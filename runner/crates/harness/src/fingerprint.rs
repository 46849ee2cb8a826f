//! What stays the same when the same fault shows again, on any machine.
//!
//! A fingerprint is a digest of the wrong answers and of how each error starts. If there is an error, a hyphen and a
//! digest of all its words follow. A stored baseline may have only the first part.
//!
//! The words leave out paths, numbers and the backtrace. Of a crash they are the last message on stderr.

use sha1_smol::Sha1;

/// What follows depends on the machine, or on what the process logged in earlier cases.
const APPENDICES: [&str; 4] = ["stack backtrace:", "Backtrace:", "Stack Trace:", "its stderr ends:"];

/// Stands for the fingerprint of a known fault that shows differently from run to run, and in some runs not at all.
pub const VARIES: &str = "varies";

#[derive(Default)]
pub struct Fingerprint {
    starts: Option<Sha1>,
    errors: Option<Sha1>,
}

impl Fingerprint {
    pub fn add_answer(&mut self, label: &str, lines: &[String]) {
        self.add_start(&format!("{label}{}", lines.join("\n")));
    }

    pub fn add_error(&mut self, label: &str, message: &str) {
        self.add_start(&format!("{label}{}", gist(message)));
        let lines = message.lines().take_while(|line| !APPENDICES.contains(&line.trim()));
        let errors = self.errors.get_or_insert_default();
        for word in lines.flat_map(lasting_names) {
            errors.update(word.as_bytes());
            errors.update(b" ");
        }
        errors.update(b"\n");
    }

    fn add_start(&mut self, text: &str) {
        self.starts.iter_mut().for_each(|starts| starts.update(b"\n"));
        self.starts.get_or_insert_default().update(text.as_bytes());
    }

    pub fn finish(self) -> String {
        let parts = [self.starts, self.errors].into_iter().flatten().map(|part| part.hexdigest()[..12].to_owned());
        parts.collect::<Vec<_>>().join("-")
    }
}

/// Whether two are of the same failure. The first may be a stored one with only its first part.
pub fn agree(stored: &str, whole: &str) -> bool {
    stored == whole || whole.split('-').next() == Some(stored)
}

/// The first words of a message's first line, without paths, uuids, numbers and source locations.
pub fn gist(message: &str) -> String {
    let words = lasting_words(message.lines().next().unwrap_or_default());
    words.take(40).collect::<Vec<_>>().join(" ").trim_end_matches([',', ':']).to_owned()
}

fn lasting_words(line: &str) -> impl Iterator<Item = &str> {
    line.split_whitespace().filter(|word| {
        // A type name such as `int64` may stay.
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
        let stem =
            ["8", "16", "32", "64"].iter().find_map(|bits| bare.strip_suffix(bits)).filter(|stem| stem.len() > 2);
        !word.contains(['/', '\\']) && !stem.unwrap_or(bare).contains(|c: char| c.is_ascii_digit())
    })
}

/// Finer than `lasting_words`, which is fixed by stored baselines: `Int64/Utf8` and `E1001` stay.
fn lasting_names(line: &str) -> impl Iterator<Item = &str> {
    let is_path = |word: &str| word.starts_with('/') || word.matches(['/', '\\']).count() > 1;
    let is_id = |word: &str| word.matches(|c: char| c.is_ascii_digit()).count() > 6;
    let words = line.split_whitespace().filter(move |word| !is_path(word) && !is_id(word));
    words
        .flat_map(|word| word.split(|c: char| !c.is_alphanumeric()))
        .filter(|name| name.starts_with(char::is_alphabetic))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(message: &str) -> String {
        let mut fingerprint = Fingerprint::default();
        fingerprint.add_error("", message);
        fingerprint.finish()
    }

    #[test]
    fn a_gist_keeps_only_what_repeats() {
        let message = "refused: no int64 key 17 in 7f05a508-1441-4041 at /src/btree.rs:80:9,\nbacktrace";
        assert_eq!(gist(message), "refused: no int64 key in at");
    }

    #[test]
    fn every_word_of_an_error_counts_but_not_its_backtrace() {
        let long = "word ".repeat(50);
        for (a, b) in [
            ("failed\nbad page", "failed\nbad key"),
            ("failed", "failed\nmore"),
            ("no Int64/Utf8", "no Utf8/Float64"),
            ("code E1001", "code E2002"),
            (&long, &format!("{long}more")),
        ] {
            assert!(!agree(&of(a), &of(b)) && !agree(&of(b), &of(a)), "{a}");
        }
        assert_eq!(
            of("failed\nrow 7 in abcdef12-3456-7890 of /tmp/a"),
            of("failed\nrow 8 in 12345678-abcd-ef90 of tmp/x/b\nstack backtrace:\n 0: main")
        );
    }
}
