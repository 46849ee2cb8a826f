//! The queries that were put to the reader about one index, and what was wrong with its answers.

use anyhow::Result;
use catalogue::{Catalogue, Fault};
use conformance_spec::{
    model::{Answer, Query},
    wording::count,
};
use engines::RequestError;
use roaring::RoaringTreemap;

use crate::{
    Aspect, CheckId,
    engine::brief,
    finding::Finding,
    profile::Profile,
    read::{no_verdict::unread, rows::Census},
    reader::Reader,
    releases::Releases,
    remedy::Remedy,
    subject::Subject,
    verdict::Checklist,
};

/// `--deep` asks so many times as much.
const DEEP: usize = 8;
const SAMPLED_ROWS: usize = 1 << 14;

pub struct Asker<'a> {
    pub subject: &'a Subject<'a>,
    pub reader: &'a Reader<'a>,
    /// By `_rowid`.
    pub census: &'a Census,
    pub is_deep: bool,
    checked: usize,
    /// Whether the answer to a query for some value was checked. `None` if the sample has no value to ask for.
    has_checked_value: Option<bool>,
    was_index_used: bool,
    wrong: Vec<Mistake>,
    wrong_rows: RoaringTreemap,
    /// Why a query could not be asked.
    refusal: Option<String>,
}

struct Mistake {
    what: String,
    /// The kind of finding that the catalogue knows it as.
    like: Option<CheckId>,
    names_rows: bool,
    /// What the reader raised.
    error: Option<String>,
}

/// What the reader made of a query.
pub enum Reply {
    Rows(Vec<u64>),
    Raised(String),
    Unsupported(String),
}

/// The rows that a query should give, among those that were evaluated.
#[derive(Default)]
pub struct Truth {
    pub within: RoaringTreemap,
    pub selected: RoaringTreemap,
}

impl Truth {
    /// From each row's name and whether it is selected, if that is known.
    pub fn of(rows: impl Iterator<Item = (u64, Option<bool>)>) -> Self {
        let mut known = Vec::from_iter(rows.filter_map(|(name, is_selected)| Some((name, is_selected?))));
        known.sort_unstable();
        let names = |only_selected: bool| known.iter().filter(|it| it.1 || !only_selected).map(|it| it.0).collect();
        Self { within: names(false), selected: names(true) }
    }
}

/// The first thing that is wrong with an answer, and all rows that it has wrongly or lacks.
pub type Difference = (String, RoaringTreemap);

pub fn of_no_row(how: String) -> Difference {
    (how, RoaringTreemap::new())
}

pub fn reply(answer: Result<Answer, RequestError>) -> Result<Reply> {
    match answer {
        Ok(answer) => {
            let ids = answer.rows.iter().map(|row| row.first()?.as_u64()).collect::<Option<_>>();
            ids.map(Reply::Rows).ok_or_else(|| unread("the reader gave a `_rowid` that is no number"))
        }
        Err(error) if error.is_unsupported() => Ok(Reply::Unsupported(brief(&error))),
        Err(error) if error.is_the_engines() => Ok(Reply::Raised(brief(&error))),
        Err(error) => Err(unread(brief(&error))),
    }
}

impl<'a> Asker<'a> {
    pub fn new(subject: &'a Subject<'a>, reader: &'a Reader<'a>, census: &'a Census, is_deep: bool) -> Self {
        let (checked, was_index_used, wrong, wrong_rows, refusal) = Default::default();
        Self {
            subject,
            reader,
            census,
            is_deep,
            checked,
            has_checked_value: None,
            was_index_used,
            wrong,
            wrong_rows,
            refusal,
        }
    }

    /// How many of something to take, given how many are usual.
    pub fn many(&self, usual: usize) -> usize {
        if self.is_deep { DEEP * usual } else { usual }
    }

    pub fn sampled_rows(&self) -> usize {
        self.many(SAMPLED_ROWS)
    }

    /// It leaves room for every row of a table that is sampled whole, and for repeats.
    pub fn most_hits(&self) -> usize {
        2 * self.sampled_rows()
    }

    pub fn ask(&mut self, query: Query) -> Result<Reply> {
        // A search takes the index of its column, and its plan need not name that.
        self.was_index_used |= query.is_ranked();
        let answer = self.reader.ask(query.clone(), !self.was_index_used);
        // To explain a query takes other calls, which may fail for the sake of another index.
        let has_failed = answer.as_ref().is_err_and(RequestError::is_the_engines) && !self.was_index_used;
        let answer = if has_failed { self.reader.ask(query, false) } else { answer };
        if let Ok(answer) = &answer {
            // The names in a plan are not quoted, so one with a space or a comma comes back cut.
            let is_this = |name: &String| self.subject.index.name.starts_with(name.as_str());
            self.was_index_used |= answer.indexes_used.as_ref().is_none_or(|names| names.iter().any(is_this));
        }
        reply(answer)
    }

    /// `None` if the answer is right. One that has reached its limit need not have every row.
    pub fn difference(&self, hits: &[u64], truth: &Truth, may_repeat: bool) -> Option<Difference> {
        let (mut given, mut twice) = (RoaringTreemap::new(), RoaringTreemap::new());
        twice.extend(hits.iter().copied().filter(|&hit| !given.insert(hit) && !may_repeat));
        let dead = given.iter().filter(|&hit| !self.census.all.contains(hit)).collect();
        let extra = (&given & &truth.within) - &truth.selected;
        let missing = if hits.len() < self.most_hits() { &truth.selected - &given } else { RoaringTreemap::new() };
        let all =
            [(twice, "comes twice"), (dead, "is no live row"), (extra, "does not match"), (missing, "is missing")];
        let (first, how) = all.iter().find_map(|(rows, how)| Some((rows.min()?, how)))?;
        let what = format!("gave {}, and _rowid {first} {how}", count(hits.len(), "row"));
        Some((what, all.into_iter().fold(RoaringTreemap::new(), |all, (rows, _)| all | rows)))
    }

    /// Counts one answer. `shown` names its query.
    pub fn enter(&mut self, shown: &str, difference: Option<Difference>, like: Option<CheckId>) {
        self.checked += 1;
        if let Some((how, rows)) = difference {
            self.wrong.push(Mistake {
                what: format!("{shown} {how}"),
                like,
                names_rows: !rows.is_empty(),
                error: None,
            });
            self.wrong_rows |= rows;
        }
    }

    pub fn enter_error(&mut self, shown: &str, error: &str) {
        let what = format!("{shown} raised ({error})");
        self.checked += 1;
        self.wrong.push(Mistake { what, like: None, names_rows: false, error: Some(error.to_owned()) });
    }

    /// Asks the first form of a search that the reader has a call for. Gives its hits, or else enters why there are none.
    pub fn search(&mut self, forms: &[Query], shown: &str) -> Result<Option<Vec<u64>>> {
        let mut reply = Reply::Unsupported(String::new());
        for query in forms {
            if let Reply::Unsupported(_) = reply {
                reply = self.ask(query.clone())?;
            }
        }
        self.note_value(!matches!(reply, Reply::Unsupported(_)));
        match reply {
            Reply::Rows(hits) => return Ok(Some(hits)),
            Reply::Raised(why) => self.enter_error(shown, &why),
            Reply::Unsupported(why) => self.leave_out(shown, &why),
        }
        Ok(None)
    }

    /// There is a value to ask for, so `IS NULL` alone proves too little.
    pub fn note_value(&mut self, is_checked: bool) {
        *self.has_checked_value.get_or_insert(false) |= is_checked;
    }

    pub fn leave_out(&mut self, shown: &str, why: &str) {
        self.refusal.get_or_insert_with(|| format!("{shown} could not be asked: {why}"));
    }

    pub fn has_mistakes(&self) -> bool {
        !self.wrong.is_empty()
    }

    pub fn close(self, checklist: &mut Checklist) {
        checklist.figures.queries = self.checked;
        if !self.wrong.is_empty() {
            return self.report_mistakes(checklist);
        }
        if self.has_checked_value == Some(false) || (self.checked == 0 && self.refusal.is_some()) {
            let why = self.refusal.as_deref().unwrap_or("no query could be made of the sampled rows");
            return checklist.skip(CheckId::Answers, &[Aspect::Answers], why);
        }
        checklist.done(&[Aspect::Answers]);
        if self.checked > 0 && !self.was_index_used {
            let message =
                format!("{} answered rightly, but used this index for none of the queries.", self.reader.name());
            checklist.add(Finding::remark(CheckId::UnusedIndex, "QRY-1", message));
        }
    }

    fn report_mistakes(&self, checklist: &mut Checklist) {
        let (subject, first) = (self.subject, &self.wrong[0]);
        // Wrong entries give wrong answers. A finding of its own is for more than they explain.
        let explained: u64 = checklist.errors().filter_map(|it| it.rows_at_most.or(it.rows)).sum();
        let unnamed = self.wrong.iter().filter(|it| !it.names_rows).count() as u64;
        if self.wrong_rows.len() + unnamed <= explained || checklist.errors().any(|it| it.check == CheckId::DamagedFile)
        {
            return checklist.fail(Aspect::Answers);
        }
        let (reader, wrong, answers) = (self.reader.name(), self.wrong.len(), count(self.checked, "answer"));
        let message = format!("Under {reader}, {wrong} of {answers} went wrong. The first: {}.", first.what);
        let known = crate::metadata::check_negation(subject)
            .filter(|known| self.wrong.iter().all(|it| it.like == Some(known.check)));
        let rebuild = subject.rebuild_in_hope();
        let remedy = match known.as_ref().and_then(|known| known.remedy.clone()) {
            Some(remedy) => remedy,
            None if checklist.errors().next().is_some() => Remedy::advice("mend the other errors of this index first"),
            None if rebuild.advice.is_some() => rebuild,
            None => rebuild.and("if the answers stay wrong, the reader is at fault: drop the index, or upgrade"),
        };
        let finding = Finding::error(CheckId::WrongAnswers, "QRY-1", message).affecting(Releases::only(subject.reader));
        checklist.add(Finding {
            rows: Some(self.wrong_rows.len()).filter(|&rows| rows > 0),
            fault: known.and_then(|known| subject.fault(known.check)).or_else(|| self.fault_of_errors()),
            ..finding.mended_by(remedy)
        });
    }

    /// The reader's fault whose error each wrong answer is.
    fn fault_of_errors(&self) -> Option<String> {
        let (subject, reader) = (self.subject, self.reader.release());
        let profile = Profile::of(subject.table, vec![subject.mender.profile?.clone()]);
        let is_cause =
            |fault: &&Fault| self.wrong.iter().all(|it| it.error.as_ref().is_some_and(|it| fault.is_said_in(it)));
        profile.faults_of(&reader, Catalogue::built_in().ok()?).find(is_cause).map(|fault| fault.id.clone())
    }
}
