//! The implementations that take part in a case.

use std::sync::Arc;

use engines::{Adapter, Peer};

use super::{copies::Copies, route::Known};

/// Who writes the table, and who queries it if that is another.
pub struct Parties<'a> {
    pub writer: Peer<'a>,
    pub reader: Option<Peer<'a>>,
    /// Takes the writes that the writer declines, and then the whole case alone.
    pub helper: Option<Box<Parties<'a>>>,
    /// Ask for each query's plan, also where the case does not need it.
    pub explains: bool,
    pub keeps_answers: bool,
    pub copies: Option<Arc<Copies>>,
    pub(crate) known: Known,
}

impl<'a> Parties<'a> {
    pub fn new(writer: &'a Adapter, reader: Option<&'a Adapter>) -> Self {
        let (writer, reader) = (writer.peer(), reader.map(Adapter::peer));
        Self {
            writer,
            reader,
            helper: None,
            explains: false,
            keeps_answers: false,
            copies: None,
            known: Known::default(),
        }
    }

    /// What either has logged of the machine's trouble since this was last asked.
    pub(super) fn take_logged_sign(&mut self) -> Option<String> {
        let of_reader = self.reader.as_mut().and_then(Peer::take_logged_sign);
        self.writer.take_logged_sign().or(of_reader).or(self.helper.as_mut().and_then(|it| it.take_logged_sign()))
    }

    pub(super) fn are_one_release(&self) -> bool {
        let identity = |peer: &Peer| peer.adapter.release();
        self.reader.as_ref().is_none_or(|reader| identity(reader) == identity(&self.writer))
    }
}
