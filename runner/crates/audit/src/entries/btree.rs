//! LAY-11 and LAY-12: one entry for each row, on a page whose bounds lead to it.

use anyhow::{Context, Result, ensure};
use roaring::RoaringTreemap;
use rustc_hash::FxHashSet;
use table_files::{Kind, Location, footer::LanceFile};

use super::{
    contents::{Contents, Remark},
    ledger::{Entries, Key},
};
use crate::{
    CheckId,
    read::{
        cells::{Cell, Cells},
        files::{Files, index_file},
    },
};

const PAGE_DATA: &str = "page_data.lance";
const DEFAULT_PAGE_ROWS: u64 = 4096;

#[derive(Default)]
pub struct Btree {
    /// Each with the number of its first page. Several if it was built by ranges.
    data: Vec<(LanceFile, u64)>,
    page_rows: u64,
    /// By their numbers.
    pages: Vec<Option<Page>>,
    unreached: RoaringTreemap,
    /// The page at hand, and the rows on it that the segment does not own.
    unowned: (u64, FxHashSet<u64>),
    repeated: RoaringTreemap,
    last_owned: Option<u64>,
    has_been_read: bool,
}

struct Page {
    /// The columns `min` and `max`, and the page's row in them.
    bounds: std::rc::Rc<[Cells; 2]>,
    at: usize,
    has_nulls: bool,
}

impl Btree {
    pub fn open(files: &Files, folder: &Location) -> Result<Self> {
        let lookup = index_file(&folder.join("page_lookup.lance"))?;
        let page_rows = lookup.number("batch_size").unwrap_or(DEFAULT_PAGE_ROWS).max(1);
        let mut data = Vec::new();
        if lookup.text("range_partitioned") == Some("true") && !folder.join(PAGE_DATA).is(Kind::File) {
            let parts = serde_json::from_str(lookup.text("page_num_per_range_partition").unwrap_or_default());
            let (parts, mut first): (Vec<(u64, u32)>, _) = (parts.with_context(|| lookup.path.to_string())?, 0);
            for (number, pages) in parts {
                data.push((index_file(&folder.join(format!("part_{number}_{PAGE_DATA}")))?, first));
                first += u64::from(pages);
            }
        } else {
            data.push((index_file(&folder.join(PAGE_DATA))?, 0));
        }
        let mut pages: Vec<Option<Page>> = Vec::new();
        let most_pages = data.iter().map(|(file, _)| file.rows.div_ceil(page_rows)).sum::<u64>().max(lookup.rows);
        files.scan(&lookup, ["min", "max", "null_count", "page_idx"], |_, [min, max, nulls, numbers], rows| {
            let bounds = std::rc::Rc::new([min, max]);
            for at in 0..rows {
                let number = numbers.number(at);
                ensure!(number < most_pages, "it lists page {number}, and there are {most_pages}");
                pages.resize_with(pages.len().max(number as usize + 1), || None);
                pages[number as usize] = Some(Page { bounds: bounds.clone(), at, has_nulls: nulls.number(at) > 0 });
            }
            Ok(())
        })?;
        Ok(Self { data, page_rows, pages, ..Self::default() })
    }

    pub fn data_files(&self) -> impl Iterator<Item = &LanceFile> {
        self.data.iter().map(|(file, _)| file)
    }
}

impl Contents for Btree {
    fn entries(&mut self, files: &Files, take: Entries) -> Result<()> {
        for (file, first_page) in &self.data {
            files.scan(file, ["values", "ids"], |first, [values, ids], rows| {
                let mut start = 0;
                while start < rows {
                    let number = (first + start as u64) / self.page_rows;
                    let end = ((number + 1).saturating_mul(self.page_rows) - first).min(rows as u64) as usize;
                    let page = self.pages.get((first_page + number) as usize).and_then(Option::as_ref);
                    let bounds =
                        page.map(|page| (page.bounds[0].get(page.at), page.bounds[1].get(page.at), page.has_nulls));
                    let leads_to = |value: Cell| match bounds {
                        None => false,
                        Some((_, _, has_nulls)) if value.is_null() => has_nulls,
                        // NULL sorts first, so a page whose last value is NULL has no other.
                        Some((min, max, _)) => !(max.is_null() || value.is_below(min) || max.is_below(value)),
                    };
                    let mut before = if start > 0 { values.get(start - 1) } else { Cell::Null };
                    for at in start..end {
                        let (value, name) = (values.get(at), ids.number(at));
                        if !take(name, Key::once(value.hash())) {
                            if std::mem::replace(&mut self.unowned.0, number) != number {
                                self.unowned.1.clear();
                            }
                            if !self.has_been_read && !self.unowned.1.insert(name) {
                                self.repeated.insert(name);
                            }
                            // A search can go astray at a dead entry too, and then misses its neighbour.
                            self.unreached
                                .extend(self.last_owned.filter(|_| !self.has_been_read && value.is_below(before)));
                        } else {
                            self.last_owned = Some(name);
                            self.unreached.extend((!leads_to(value) || value.is_below(before)).then_some(name));
                        }
                        before = value;
                    }
                    start = end;
                }
                Ok(())
            })?;
        }
        self.has_been_read = true;
        Ok(())
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        keys.push(Key::once(cells.get(at).hash()));
    }

    fn remarks(&mut self) -> Vec<Remark> {
        let what = "the entries are out of order, or outside the bounds of their page. A search can miss those rows";
        let rows = std::mem::take(&mut self.unreached);
        vec![Remark::unsound(CheckId::UnsortedPages, "LAY-12", what, rows), Remark::Repeated(self.repeated.len())]
    }
}
