//! An fm index: each text once. A part has the Burrows-Wheeler transform of its texts in a wavelet tree, and the texts
//! are got back from that by the same steps that a search takes.

use anyhow::{Context, Result, ensure};
use table_files::{Location, footer::LanceFile};

use super::{
    contents::Contents,
    ledger::{Entries, Key},
};
use crate::read::{
    cells::{Cell, Cells},
    files::{Files, index_file},
};

/// It follows each text. A zero follows the last, and in a text either becomes a space.
const SEPARATOR: u8 = 0xff;
/// Every so many suffixes, the place in the texts is stored.
const SAMPLE_RATE: usize = 32;
/// Of a node's bits, in each of its rows but the last.
const BLOCK_BYTES: usize = 32 << 10;

pub struct Fm(Vec<Location>);

impl Fm {
    pub fn open(folder: &Location) -> Result<Self> {
        Ok(Self(folder.list()?.into_iter().filter(|file| file.name().ends_with("_fm.lance")).collect()))
    }
}

impl Contents for Fm {
    fn entries(&mut self, files: &Files, take: Entries) -> Result<()> {
        for path in &self.0 {
            let file = index_file(path)?;
            let (names, starts) = (numbers(&bytes(&file, "row_ids")?), numbers(&bytes(&file, "doc_start_positions")?));
            ensure!(names.len() == starts.len(), "{path}: has {} rows and {} texts", names.len(), starts.len());
            if names.is_empty() {
                continue;
            }
            let joined = Part::read(files, &file)?.texts().with_context(|| format!("{path}: its tree is garbled"))?;
            let (mut texts, mut start) = (joined.split(|&byte| byte == SEPARATOR), 0);
            for ((name, listed), text) in names.into_iter().zip(starts).zip(&mut texts) {
                ensure!(listed == start, "{path}: a text does not start where it is said to");
                take(name, Key::once(Cell::Bytes(text).hash()));
                start += text.len() as u64 + 1;
            }
            ensure!(texts.eq([&[0][..]]), "{path}: has not one text for each row");
        }
        Ok(())
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        let text = cells.bytes(at).iter().map(|&byte| if byte == 0 || byte == SEPARATOR { b' ' } else { byte });
        keys.extend((!cells.is_null(at)).then(|| Key::once(Cell::Bytes(&Vec::from_iter(text)).hash())));
    }

    fn minds_repeats(&self) -> bool {
        true
    }
}

fn bytes(file: &LanceFile, key: &str) -> Result<Vec<u8>> {
    hex::decode(file.needed_text(key)?).with_context(|| format!("{}: `{key}`", file.path))
}

fn numbers(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

#[derive(Default, Clone)]
struct Node {
    bits: Vec<u8>,
    length: u64,
    ones: u64,
}

struct Part {
    length: u64,
    nodes: Vec<Node>,
    /// For each node, two children of five bytes: whether it is a leaf, and its byte or its number.
    children: Vec<u8>,
    /// For each byte, its way down the tree.
    codes: Vec<u8>,
    /// For each byte, how many smaller ones there are.
    smaller: Vec<u64>,
    samples: Vec<u64>,
}

impl Part {
    fn read(files: &Files, file: &LanceFile) -> Result<Self> {
        let (tree_rows, count) = (file.needed_number("total_wavelet_rows")?, file.needed_number("num_bwt_nodes")?);
        ensure!(count < 256, "{}: has {count} nodes", file.path);
        let (mut nodes, mut samples) = (vec![Node::default(); count as usize], Vec::new());
        let columns = ["node_id", "block_id", "words", "prefix_rank", "bit_len"];
        files.scan(file, columns, |first, [ids, blocks, words, ranks, lengths], rows| {
            for at in 0..rows {
                if first + at as u64 >= tree_rows {
                    samples.extend(numbers(words.bytes(at)));
                    continue;
                }
                let node = nodes.get_mut(ids.number(at) as usize).context("a block is of no node")?;
                let follows = blocks.number(at).checked_mul(BLOCK_BYTES as u64) == Some(node.bits.len() as u64);
                let is_as_long = node.bits.is_empty() || node.length == lengths.number(at);
                ensure!(
                    follows && is_as_long && ranks.number(at) == node.ones,
                    "a block does not follow the one before"
                );
                node.length = lengths.number(at);
                node.bits.extend(words.bytes(at));
                node.ones += words.bytes(at).iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
            }
            Ok(())
        })?;
        let is_counted = file.needed_number("sa_samples_len")? == samples.len() as u64;
        ensure!(is_counted, "{}: has not as many samples as it says", file.path);
        let children =
            bytes(file, "tree_topology")?.strip_prefix(&(count as u32).to_le_bytes()).unwrap_or_default().into();
        let (codes, smaller) = (bytes(file, "huffman_codes")?, numbers(&bytes(file, "c_table")?));
        Ok(Self { length: file.needed_number("bwt_len")?, nodes, children, codes, smaller, samples })
    }

    /// Whether the child is a leaf, and its byte or its number. A node's children come after it.
    fn child(&self, node: usize, bit: bool) -> Option<(bool, usize)> {
        let (kind, number) = self.children.as_chunks::<5>().0.get(2 * node + usize::from(bit))?.split_first()?;
        let number = u32::from_le_bytes(number.try_into().ok()?) as usize;
        (if *kind == 0 { node < number && number < self.nodes.len() } else { number < 256 })
            .then_some((*kind != 0, number))
    }

    /// A search goes down the tree by the codes, and a step back by the children. So the two must agree.
    fn check_codes(&self, counts: &[u64; 256]) -> Option<()> {
        let mut rest = &self.codes[..];
        for (byte, &count) in counts.iter().enumerate() {
            let [b0, b1, b2, b3, length, p0, p1] = *rest.split_off(..7)?.first_chunk()?;
            let path = rest.split_off(..4 * usize::from(u16::from_le_bytes([p0, p1])))?.as_chunks::<4>().0;
            let (bits, mut at) = (u32::from_le_bytes([b0, b1, b2, b3]), (false, 0));
            for (node, shift) in path.iter().zip((0..length).rev()) {
                (at == (false, u32::from_le_bytes(*node) as usize)).then_some(())?;
                at = self.child(at.1, bits.checked_shr(shift.into())? & 1 == 1)?;
            }
            let is_right =
                path.len() == usize::from(length) && if count == 0 { length == 0 } else { at == (true, byte) };
            is_right.then_some(())?;
        }
        Some(())
    }

    fn transform(&self) -> Option<Vec<u8>> {
        let (mut used, mut transform) = (vec![0; self.nodes.len()], Vec::new());
        for _ in 0..self.length {
            let mut at = (false, 0);
            while let (false, node) = at {
                let place: &mut usize = used.get_mut(node)?;
                at = self.child(node, self.nodes[node].bits.get(*place / 8)? >> (*place % 8) & 1 == 1)?;
                *place += 1;
            }
            transform.push(at.1 as u8);
        }
        self.nodes.iter().zip(used).all(|(node, used)| node.length == used as u64).then_some(transform)
    }

    /// All texts, each with its separator, and the zero. `None` unless every table that a search uses fits them.
    fn texts(&self) -> Option<Vec<u8>> {
        let (transform, mut counts) = (self.transform()?, [0; 256]);
        let mut next = |&byte: &u8| {
            counts[usize::from(byte)] += 1;
            u32::try_from(self.smaller.get(usize::from(byte))?.checked_add(counts[usize::from(byte)] - 1)?).ok()
        };
        let before: Vec<u32> = transform.iter().map(&mut next).collect::<Option<_>>()?;
        self.check_codes(&counts)?;
        let sums = counts.iter().scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count)));
        sums.chain([self.length]).eq(self.smaller.iter().copied()).then_some(())?;
        // The first suffix is the zero alone.
        let (mut texts, mut suffix) = (vec![0; transform.len()], 0);
        for place in (0..texts.len()).rev() {
            let is_sampled_rightly =
                suffix % SAMPLE_RATE > 0 || self.samples.get(suffix / SAMPLE_RATE) == Some(&(place as u64));
            is_sampled_rightly.then_some(())?;
            texts[place.checked_sub(1).unwrap_or(transform.len() - 1)] = transform[suffix];
            suffix = before[suffix] as usize;
        }
        Some(texts)
    }
}
