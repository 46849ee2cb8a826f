//! How the files of a vector index lay out their numbers.

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::wire::index::{Tensor, tensor::DataType};
use half::{bf16, f16};
use prost::Message;

use table_files::footer::LanceFile;

use super::space;

/// A fast scan takes so many rows at once.
const SCANNED_ROWS: usize = 32;

/// A column of `auxiliary.idx`, with its bytes for each row.
pub struct Part {
    pub column: &'static str,
    pub bytes: usize,
    pub layout: Layout,
}

/// How the bytes of a partition's rows follow each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    ByRow,
    /// The first byte of every row, then the second.
    Transposed,
    /// Transposed in groups of 32 rows, with the halves of two rows in each byte. The rows that are left are transposed.
    Interleaved,
}

impl Part {
    /// Copies the code of `row` out of the bytes of its whole partition.
    pub fn copy(&self, partition: &[u8], row: usize, code: &mut [u8]) {
        let rows = partition.len() / self.bytes;
        let grouped = if self.layout == Layout::Interleaved { rows / SCANNED_ROWS * SCANNED_ROWS } else { 0 };
        for (number, byte) in code.iter_mut().enumerate() {
            *byte = if self.layout == Layout::ByRow {
                partition[row * self.bytes + number]
            } else if row >= grouped {
                partition[grouped * self.bytes + number * (rows - grouped) + row - grouped]
            } else {
                let group = &partition[(row / SCANNED_ROWS * self.bytes + number) * SCANNED_ROWS..];
                let (place, shift) = (row % 8 * 2 + row / 8 % 2, row / 16 % 2 * 4);
                (group[place] >> shift & 15) | (group[place + 16] >> shift & 15) << 4
            };
        }
    }
}

/// The numbers of a tensor, and how many a row has. Bytes stand for their bits.
pub fn numbers(tensor: &Tensor) -> Result<(Vec<f32>, usize)> {
    let (data, &[rows, width]) = (&tensor.data, &tensor.shape[..]) else { bail!("a tensor is no matrix") };
    let data_type = DataType::try_from(tensor.data_type)?;
    let numbers: Vec<f32> = match data_type {
        DataType::Bfloat16 => data.as_chunks().0.iter().map(|&it| bf16::from_le_bytes(it).into()).collect(),
        DataType::Float16 => data.as_chunks().0.iter().map(|&it| f16::from_le_bytes(it).into()).collect(),
        DataType::Float32 => data.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect(),
        DataType::Float64 => data.as_chunks().0.iter().map(|&it| f64::from_le_bytes(it) as f32).collect(),
        DataType::Uint8 => space::bits(data.iter().copied()).collect(),
    };
    let width = width as usize * if data_type == DataType::Uint8 { 8 } else { 1 };
    ensure!(width > 0 && (rows as usize).checked_mul(width) == Some(numbers.len()), "a tensor has not its shape");
    Ok((numbers, width))
}

pub fn tensor_at(file: &LanceFile, buffer: u64) -> Result<(Vec<f32>, usize)> {
    numbers(&Tensor::decode(file.numbered_buffer(buffer)?.as_slice()).context("a tensor is garbled")?)
}
