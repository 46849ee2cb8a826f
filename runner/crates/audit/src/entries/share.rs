//! The rows of a segment that one unit of work compares. The shares of a segment have each name once, also of rows that
//! are gone.

use roaring::RoaringTreemap;

#[derive(Clone, Copy, PartialEq)]
pub struct Share {
    first: u64,
    /// `None` for the last share.
    end: Option<u64>,
}

impl Share {
    pub const WHOLE: Self = Self { first: 0, end: None };

    /// Each of `shares` gets as many of the `owned` rows.
    pub fn new(owned: &RoaringTreemap, number: u64, shares: u64) -> Self {
        let start = |number: u64| owned.select(owned.len() * number / shares).filter(|_| number > 0).unwrap_or(0);
        Self { first: start(number), end: (number + 1 < shares).then(|| start(number + 1)) }
    }

    #[inline]
    pub fn has(self, name: u64) -> bool {
        self.first <= name && self.end.is_none_or(|end| name < end)
    }

    pub fn of(self, names: &RoaringTreemap) -> RoaringTreemap {
        let mut own = names.clone();
        own.remove_range(..self.first);
        self.end.iter().for_each(|&end| _ = own.remove_range(end..));
        own
    }
}
