//! The steps that look at the table.

use conformance_spec::model::{Answer, IndexList, LayoutStep, QueryStep, Request, SegmentsStep, Step};
use engines::{Peer, RequestError};
use table_files::Location;

use super::Player;
use crate::{
    compare::{self, Comparison},
    drive::{
        Seen,
        helped::Taken,
        refusals::{self, Scene},
    },
};

impl Player<'_, '_> {
    pub(super) fn query(
        &mut self,
        step: &Step,
        asked: &QueryStep,
        position: usize,
    ) -> Result<Comparison, RequestError> {
        let (previous, QueryStep { query, expect, .. }) = (self.memory.previous_answer.take(), asked);
        if query.handle.is_some() && self.parties.reader.is_some() {
            return Ok(Comparison::Inconclusive(
                "the query goes through a handle, which only the writer has".to_owned(),
            ));
        }
        self.memory.has_just_queried |= query.handle.is_none();
        let answer = match asked.page_size {
            Some(size) => self.all_pages(step, asked, size),
            None => self.ask(step, asked.request()),
        };
        let answer = match answer {
            Err(error) if expect.may_be_refused && refusals::is_deliberate(&error) => return Ok(Comparison::Agrees),
            answer => answer?,
        };
        let columns = self.timeline.columns(query.handle.as_deref());
        let against = |expect: &_| compare::rows::compare(query, expect, &columns, &answer, previous.as_ref());
        let mut comparison = match &expect.same_as {
            Some(label) => self.against_label(label, asked, &answer, previous.as_ref()),
            None => self.memory.endings.narrow(expect, &expect.or, against),
        };
        if expect.consistent && !self.parties.keeps_answers && !matches!(comparison, Comparison::Differs(_)) {
            comparison = comparison.and(self.against_itself(step, query, &answer)?);
        }
        self.observed.has_used_index |= answer.indexes_used.as_ref().is_some_and(|names| !names.is_empty());
        self.observed.tells_of_indexes |= answer.indexes_used.is_some();
        if self.parties.keeps_answers {
            self.observed.answers.insert(Some(position), Seen::Rows(answer.clone()));
        }
        self.memory.previous_answer = Some(answer);
        Ok(comparison)
    }

    pub(super) fn ask(&mut self, step: &Step, mut request: Request) -> Result<Answer, RequestError> {
        if let Request::Query { explain, .. } = &mut request {
            *explain |= self.parties.explains;
        }
        let is_own_table = self.memory.is_written_here && self.parties.are_one_release();
        let (table, only_writes) = (self.table, !self.parties.writer.adapter.takes("query"));
        let ask = |peer: &mut Peer| {
            let scene = Scene { hello: &peer.adapter.hello, step, is_own_table, may_be_excused: true };
            peer.ask(table, request).map_err(|error| scene.judge(error))
        };
        match self.parties.helper.as_mut().filter(|_| only_writes) {
            Some(helper) => {
                self.memory.takers.push(Taken { op: "query", by_helper: true });
                let answer = ask(&mut helper.writer);
                helper.writer.close(table).and(answer)
            }
            None => ask(self.peer(true)),
        }
    }

    /// SEA-7. The first page says which indexes served.
    fn all_pages(&mut self, step: &Step, asked: &QueryStep, size: usize) -> Result<Answer, RequestError> {
        // An engine that ignores `offset` has no last page.
        let most_rows = asked.expect.or.values().chain([&asked.expect]).map(|it| it.rows.len()).max().unwrap_or(0);
        let first = asked.expect.same_as.as_ref().map(|label| self.memory.labelled.get(label));
        let most_rows = first.flatten().map_or(most_rows, |first| first.rows.len());
        let mut page_at = |offset: usize| self.ask(step, asked.page(offset, size));
        let (mut whole, mut offset) = (page_at(0)?, size);
        while whole.rows.len() >= offset && whole.rows.len() <= most_rows {
            let page = page_at(offset)?;
            whole.rows.extend(page.rows);
            whole.scores = whole.scores.zip(page.scores).map(|(earlier, scores)| [earlier, scores].concat());
            offset += size;
        }
        Ok(whole)
    }

    pub(super) fn segments(&mut self, step: &SegmentsStep, position: usize) -> Result<Comparison, RequestError> {
        let state = self.state(None)?;
        let segments = compare::segments::of_index(&state, &step.index);
        if self.memory.has_deviated || (segments.is_empty() && self.memory.never_built.contains(&step.index)) {
            return Ok(Comparison::Agrees);
        }
        let table = self.table;
        self.memory.has_just_queried |= step.expect.listed;
        if step.expect.listed
            && !self.peer(true).ask::<IndexList>(table, Request::ListIndexes {})?.names.contains(&step.index)
        {
            let (expected, actual) = (vec![step.index.clone()], Vec::new());
            return Ok(Comparison::differs("the engine does not list the index", expected, actual));
        }
        let before = self.memory.last_seen.insert(step.index.clone(), segments);
        let against = |expect: &_| compare::segments::compare(&step.index, expect, &state, before.as_deref());
        let comparison = self.memory.endings.narrow(&step.expect, &step.expect.or, against);
        if self.parties.keeps_answers {
            self.observed.answers.insert(Some(position), Seen::Segments(state, before));
        }
        Ok(comparison)
    }

    pub(super) fn layout(&mut self, step: &LayoutStep) -> Result<Comparison, RequestError> {
        if self.memory.has_deviated || self.memory.never_built.contains(&step.index) {
            return Ok(Comparison::Agrees);
        }
        let layout = match self.parties.writer.writes_lance_tables() {
            true => table_files::layout::read(&Location::local(self.table))?,
            false => self.parties.writer.ask(self.table, Request::DescribeLayout {})?,
        };
        Ok(compare::layout::compare(step, layout, &mut self.memory.layouts))
    }
}
