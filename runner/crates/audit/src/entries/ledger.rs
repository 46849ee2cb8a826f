//! Compares a segment's entries with the rows, in both directions and in bounded memory.
//!
//! Each entry is a row's name and a key. A first look adds the hashes of all entries to the sum of their block of rows,
//! and takes away those of the entries that the rows should have. A sound block ends at 0, and any other does with a
//! chance of 1 in 2^64. Only blocks whose sums are left over get a second look, which lists their entries.

use anyhow::Result;
use roaring::RoaringTreemap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::share::Share;
use crate::read::cells::mix;

const BLOCK_BITS: u32 = 12;
const BLOCK_ROWS: usize = 1 << BLOCK_BITS;
/// Entries that one second look lists, at 16 bytes each.
const ENTRIES_IN_A_LOOK: u64 = 12 << 20;
/// Once damage is found, more looks than this would only refine its count.
const LOOKS_FOR_A_COUNT: usize = 4;

/// What a segment keeps of a row: a value's hash, and how often.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub hash: u64,
    pub count: u32,
}

impl Key {
    pub fn once(hash: u64) -> Self {
        Self { hash, count: 1 }
    }
}

/// What else than its expected keys a row may have.
pub enum Leeway {
    None,
    /// The spec does not say for sure which keys it has.
    Doubt,
    /// It may have none at all.
    Absence,
}

/// How the keys of one type of index are compared.
#[derive(Clone, Copy, Default)]
pub struct Policy {
    /// The reader rechecks its candidates, so more keys do no harm.
    pub allows_extra: bool,
    /// Whether another release could have made the one key in place of the other.
    pub is_kin: Option<fn(u64, u64) -> bool>,
}

/// Takes an entry, and says whether the segment owns its row.
pub type Entries<'a> = &'a mut dyn FnMut(u64, Key) -> bool;
/// Takes a row's name, and a way to learn its keys and its leeway.
pub type Expected<'a> = &'a mut dyn FnMut(u64, &mut dyn RowKeys);

pub trait RowKeys {
    fn keys(&mut self) -> &[Key];
    fn leeway(&mut self) -> Leeway;
}

/// The two sides. Each may be gone through several times.
pub trait Books {
    fn entries(&mut self, take: Entries) -> Result<()>;

    /// At least these rows, each once.
    fn rows(&mut self, names: &RoaringTreemap, take: Expected) -> Result<()>;

    /// Hears that the sums are left over, and says whether another first look could end otherwise.
    fn reconsider(&mut self) -> Result<bool> {
        Ok(false)
    }
}

/// Rows, by what is the matter with their entries.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub entries: u64,
    /// Names that no live row has, if they were asked for.
    pub gone: RoaringTreemap,
    pub missing: RoaringTreemap,
    pub wrong: RoaringTreemap,
    pub doubled: RoaringTreemap,
    /// They lack a key, because another release made theirs.
    pub foreign: RoaringTreemap,
    /// They differ from what is expected, which is not sure to be right.
    pub doubtful: RoaringTreemap,
    /// Live rows that the segment has entries for, and does not own.
    pub strays: RoaringTreemap,
    /// Those of the strays whose entries are known to be right still.
    pub unchanged: RoaringTreemap,
    /// If the search ended early: how many more rows may be damaged.
    pub uncounted: u64,
}

impl Tally {
    /// Takes in that of other rows.
    pub fn join(&mut self, other: Self) {
        let Self { entries, gone, missing, wrong, doubled, foreign, doubtful, strays, unchanged, uncounted } = other;
        (self.entries, self.uncounted) = (self.entries + entries, self.uncounted + uncounted);
        self.gone |= gone;
        self.missing |= missing;
        self.wrong |= wrong;
        self.doubled |= doubled;
        self.foreign |= foreign;
        self.doubtful |= doubtful;
        self.strays |= strays;
        self.unchanged |= unchanged;
    }
}

#[derive(Clone)]
struct Bits([u64; BLOCK_ROWS / 64]);

impl Default for Bits {
    fn default() -> Self {
        Self([0; BLOCK_ROWS / 64])
    }
}

impl Bits {
    fn has(&self, name: u64) -> bool {
        self.0[name as usize % BLOCK_ROWS / 64] >> (name % 64) & 1 == 1
    }

    fn set(&mut self, name: u64) {
        self.0[name as usize % BLOCK_ROWS / 64] |= 1 << (name % 64);
    }
}

#[derive(Default, Clone)]
struct Account {
    rows: Bits,
    sum: u64,
    /// On both sides.
    entries: u64,
}

impl Account {
    fn book(&mut self, name: u64, key: Key, sign: i64) {
        let hash = mix(mix(name).wrapping_add(key.hash));
        self.sum = self.sum.wrapping_add(hash.wrapping_mul((sign * i64::from(key.count)) as u64));
        self.entries += 1;
    }
}

#[derive(Default)]
struct Block {
    owned: Account,
    /// Only where there are live rows that the segment does not own.
    unowned: Option<Box<(Bits, Account)>>,
}

impl Block {
    fn strays(&self) -> Option<&Account> {
        self.unowned.as_ref().map(|unowned| &unowned.1)
    }
}

/// An entry in a second look. An expected one has a negative count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    /// The block's place in the look, and the row's in the block.
    row: u32,
    hash: u64,
    count: i32,
}

pub struct Ledger<'a> {
    pub books: &'a mut dyn Books,
    pub policy: Policy,
    /// Whether it matters if the entries of strays are still right.
    pub judges_strays: bool,
    pub lists_gone: bool,
    /// The names whose entries are judged.
    pub share: Share,
}

impl Ledger<'_> {
    /// `owned` and `unowned` divide the live rows.
    pub fn balance(&mut self, [owned, unowned]: [&RoaringTreemap; 2]) -> Result<Tally> {
        self.balance_within(owned, unowned, ENTRIES_IN_A_LOOK)
    }

    fn balance_within(&mut self, owned: &RoaringTreemap, unowned: &RoaringTreemap, room: u64) -> Result<Tally> {
        let (blocks, mut tally) = loop {
            let mut blocks = FxHashMap::<u64, Block>::default();
            mark(&mut blocks, owned, |block| &mut block.owned.rows);
            mark(&mut blocks, unowned, |block| &mut block.unowned.get_or_insert_default().0);
            let tally = self.first_look(&mut blocks, owned)?;
            if blocks.values().all(|block| block.owned.sum == 0) || !self.books.reconsider()? {
                break (blocks, tally);
            }
        };

        let size = |account: Option<&Account>| account.filter(|it| it.sum != 0).map_or(0, |it| it.entries);
        let size = |block: &Block| size(Some(&block.owned)) + size(block.strays().filter(|_| self.judges_strays));
        let mut waiting: Vec<(u64, u64)> = blocks.iter().map(|(&number, block)| (number, size(block))).collect();
        waiting.retain(|&(_, size)| size > 0);
        waiting.sort_unstable();
        let (mut waiting, mut looks) = (waiting.as_slice(), 0);
        while !waiting.is_empty() && tally.uncounted == 0 {
            let totals = waiting.iter().scan(0, |total, (_, size)| {
                *total += size;
                Some(*total)
            });
            let fitting = totals.take_while(|&total| total <= room).count().clamp(1, 1 << (32 - BLOCK_BITS));
            let (some, rest) = waiting.split_at(fitting);
            self.second_look(&blocks, some, &mut tally)?;
            (waiting, looks) = (rest, looks + 1);
            let damaged = [&tally.missing, &tally.wrong, &tally.doubled, &tally.foreign];
            if damaged.iter().any(|rows| !rows.is_empty()) && looks >= LOOKS_FOR_A_COUNT {
                tally.uncounted = (waiting.len() * BLOCK_ROWS) as u64;
            }
        }
        Ok(tally)
    }

    fn first_look(&mut self, blocks: &mut FxHashMap<u64, Block>, owned: &RoaringTreemap) -> Result<Tally> {
        let (mut tally, share) = (Tally::default(), self.share);
        self.books.entries(&mut |name, key| {
            if !share.has(name) {
                return blocks.get(&(name >> BLOCK_BITS)).is_some_and(|block| block.owned.rows.has(name));
            }
            tally.entries += 1;
            match blocks.get_mut(&(name >> BLOCK_BITS)) {
                Some(block) if block.owned.rows.has(name) => {
                    block.owned.book(name, key, 1);
                    return true;
                }
                Some(Block { unowned: Some(unowned), .. }) if unowned.0.has(name) => {
                    unowned.1.rows.set(name);
                    unowned.1.book(name, key, 1);
                }
                _ if self.lists_gone => drop(tally.gone.insert(name)),
                _ => {}
            }
            false
        })?;
        for (&number, strays) in blocks.iter().filter_map(|(number, block)| Some((number, block.strays()?))) {
            tally.strays.extend(names_in(number).filter(|&name| strays.entries > 0 && strays.rows.has(name)));
        }
        if self.judges_strays {
            tally.unchanged = tally.strays.clone();
        }
        self.books.rows(&share.of(&(owned | &tally.unchanged)), &mut |name, row| {
            let account = match blocks.get_mut(&(name >> BLOCK_BITS)).filter(|_| share.has(name)) {
                Some(block) if block.owned.rows.has(name) => &mut block.owned,
                Some(Block { unowned: Some(unowned), .. }) if unowned.1.rows.has(name) => &mut unowned.1,
                _ => return,
            };
            row.keys().iter().for_each(|&key| account.book(name, key, -1));
        })?;
        Ok(tally)
    }

    fn second_look(&mut self, blocks: &FxHashMap<u64, Block>, wanted: &[(u64, u64)], tally: &mut Tally) -> Result<()> {
        let (mut places, mut names, share) = (FxHashMap::default(), RoaringTreemap::new(), self.share);
        for (place, &(number, _)) in (0u32..).zip(wanted) {
            let block = &blocks[&number];
            let accounts = [Some(&block.owned), block.strays().filter(|_| self.judges_strays)];
            let mut rows = Bits::default();
            for account in accounts.into_iter().flatten().filter(|account| account.sum != 0) {
                rows.0.iter_mut().zip(account.rows.0).for_each(|(word, more)| *word |= more);
            }
            names.extend(names_in(number).filter(|&name| rows.has(name) && share.has(name)));
            places.insert(number, (place, rows));
        }
        let row_of = |name: u64| {
            let (place, _) = places.get(&(name >> BLOCK_BITS)).filter(|(_, rows)| rows.has(name) && share.has(name))?;
            Some(place << BLOCK_BITS | (name % BLOCK_ROWS as u64) as u32)
        };
        let item = |row, key: Key, sign: i32| Item { row, hash: key.hash, count: sign * (key.count as i32 & i32::MAX) };
        let mut items = Vec::with_capacity(wanted.iter().map(|&(_, size)| size as usize).sum());
        let mut leeways = FxHashMap::default();
        self.books.entries(&mut |name, key| {
            items.extend(row_of(name).map(|row| item(row, key, 1)));
            false
        })?;
        self.books.rows(&names, &mut |name, keys| {
            let Some(row) = row_of(name) else { return };
            items.extend(keys.keys().iter().map(|&key| item(row, key, -1)));
            match keys.leeway() {
                Leeway::None => {}
                leeway => drop(leeways.insert(row, leeway)),
            }
        })?;
        items.sort_unstable();
        for of_row in items.chunk_by(|a, b| a.row == b.row) {
            let row = of_row[0].row;
            let name = (wanted[row as usize >> BLOCK_BITS].0 << BLOCK_BITS) | (u64::from(row) % BLOCK_ROWS as u64);
            let difference = Difference::of(of_row, self.policy);
            if blocks[&(name >> BLOCK_BITS)].owned.rows.has(name) {
                difference.enter(name, leeways.get(&row).unwrap_or(&Leeway::None), self.policy, tally);
            } else if difference.has_other || difference.has_more {
                tally.unchanged.remove(name);
            }
        }
        Ok(())
    }
}

fn names_in(block: u64) -> impl Iterator<Item = u64> {
    (0..BLOCK_ROWS as u64).map(move |row| block << BLOCK_BITS | row)
}

fn mark(blocks: &mut FxHashMap<u64, Block>, names: &RoaringTreemap, bits: fn(&mut Block) -> &mut Bits) {
    for (high, bitmap) in names.bitmaps() {
        let mut lows = bitmap.iter();
        while let Some(stretch) = lows.next_range() {
            let [first, last] = [*stretch.start(), *stretch.end()].map(|low| u64::from(high) << 32 | u64::from(low));
            for number in first >> BLOCK_BITS..=last >> BLOCK_BITS {
                let (bits, start) = (bits(blocks.entry(number).or_default()), number << BLOCK_BITS);
                match (first.max(start), last.min(start + (BLOCK_ROWS as u64 - 1))) {
                    (from, to) if to - from == BLOCK_ROWS as u64 - 1 => bits.0.fill(u64::MAX),
                    (from, to) => (from..=to).for_each(|name| bits.set(name)),
                }
            }
        }
    }
}

/// How the entries of one row differ from those that it should have.
#[derive(Default)]
struct Difference {
    held: u64,
    /// Each key that should not be there has kin among those that should.
    is_foreign: bool,
    /// A key that should be there is not, or too seldom.
    lacks: bool,
    has_other: bool,
    /// A right key is there too often.
    has_more: bool,
}

impl Difference {
    fn of(items: &[Item], policy: Policy) -> Self {
        let mut difference = Self { is_foreign: policy.is_kin.is_some(), ..Self::default() };
        let has_kin =
            |hash| policy.is_kin.is_some_and(|is_kin| items.iter().any(|it| it.count < 0 && is_kin(it.hash, hash)));
        for of_key in items.chunk_by(|a, b| a.hash == b.hash) {
            let total = |sign: i32| of_key.iter().map(|item| (sign * item.count).max(0) as u64).sum::<u64>();
            let (held, wanted) = (total(1), total(-1));
            difference.held += held;
            difference.is_foreign = difference.is_foreign && (wanted > 0 || has_kin(of_key[0].hash));
            difference.lacks |= held < wanted;
            difference.has_other |= wanted == 0 && held > 0;
            difference.has_more |= wanted > 0 && held > wanted;
        }
        difference
    }

    fn enter(&self, name: u64, leeway: &Leeway, policy: Policy, tally: &mut Tally) {
        let is_surplus = self.has_other || self.has_more;
        let rows = match leeway {
            _ if !self.lacks && (!is_surplus || policy.allows_extra) => return,
            Leeway::Absence if self.held == 0 => return,
            _ if self.held == 0 => &mut tally.missing,
            _ if !self.lacks && !self.has_other => &mut tally.doubled,
            Leeway::Doubt => &mut tally.doubtful,
            _ if self.is_foreign => &mut tally.foreign,
            _ => &mut tally.wrong,
        };
        rows.insert(name);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::{collection, prelude::*};

    use super::*;

    /// One value for each row.
    struct Listed {
        entries: Vec<(u64, u64)>,
        rows: BTreeMap<u64, u64>,
    }

    impl RowKeys for [Key; 1] {
        fn keys(&mut self) -> &[Key] {
            self
        }

        fn leeway(&mut self) -> Leeway {
            Leeway::None
        }
    }

    impl Books for Listed {
        fn entries(&mut self, take: Entries) -> Result<()> {
            for &(name, value) in &self.entries {
                take(name, Key::once(value));
            }
            Ok(())
        }

        fn rows(&mut self, _: &RoaringTreemap, take: Expected) -> Result<()> {
            self.rows.iter().for_each(|(&name, &value)| take(name, &mut [Key::once(value)]));
            Ok(())
        }
    }

    /// Rows at the edges of blocks, in three fragments.
    fn name() -> impl Strategy<Value = u64> {
        (0..3u64, 4090..4100u64).prop_map(|(fragment, offset)| fragment << 32 | offset)
    }

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn the_sums_find_what_a_plain_comparison_does(
            rows in collection::btree_map(name(), 0..3u64, 0..20),
            dropped in collection::vec(name(), 0..3),
            added in collection::vec((name(), 0..3u64), 0..4),
            shares in 1..5u64,
            room in prop::sample::select(vec![1, 1000]),
        ) {
            let mut entries: Vec<_> = rows.clone().into_iter().filter(|(name, _)| !dropped.contains(name)).collect();
            entries.extend(added);
            let mut plain = Tally::default();
            let (owned, unowned): (Vec<u64>, Vec<u64>) = rows.keys().partition(|&name| name >> 32 < 2);
            for (&name, &value) in &rows {
                let held: Vec<u64> = entries.iter().filter(|entry| entry.0 == name).map(|entry| entry.1).collect();
                let is_right = held == [value];
                match owned.contains(&name) {
                    false if held.is_empty() => false,
                    false => plain.strays.insert(name) && is_right && plain.unchanged.insert(name),
                    true if is_right => false,
                    true if held.is_empty() => plain.missing.insert(name),
                    true if held.iter().all(|&other| other == value) => plain.doubled.insert(name),
                    true => plain.wrong.insert(name),
                };
            }
            plain.entries = entries.len() as u64;
            plain.gone = entries.iter().map(|entry| entry.0).filter(|name| !rows.contains_key(name)).collect();

            let (books, mut found) = (&mut Listed { entries, rows }, Tally::default());
            let [owned, unowned] = [owned, unowned].map(RoaringTreemap::from_iter);
            for number in 0..shares {
                let mut ledger = Ledger { books, policy: Policy::default(), judges_strays: true, lists_gone: true, share: Share::new(&owned, number, shares) };
                found.join(ledger.balance_within(&owned, &unowned, room).unwrap());
            }
            prop_assume!(found.uncounted == 0);
            prop_assert_eq!(format!("{found:?}"), format!("{plain:?}"));
        }
    }
}
