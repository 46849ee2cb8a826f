//! A column of any type, as cells that can be ordered and hashed.

use std::{cmp::Ordering, ops::Range};

use anyhow::Result;
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer, i256};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use half::{bf16, f16};
use twox_hash::XxHash64;

use super::no_verdict::unknown;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    Null,
    /// Also a truth value, a time, or the digits of a decimal.
    Integer(i128),
    Wide(i256),
    Float(f64),
    Bytes(&'a [u8]),
    /// A list or a struct, by its hash.
    Nested(u64),
}

/// Scatters a number. No two give the same result.
pub fn mix(mut number: u64) -> u64 {
    number = (number ^ number >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    number = (number ^ number >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    number ^ number >> 32
}

/// The hash of a sequence, from that of its start and its next part.
pub fn chain(hash: u64, part: u64) -> u64 {
    mix(hash ^ 0x9e37_79b9_7f4a_7c15).wrapping_add(part)
}

impl Cell<'_> {
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_nan(self) -> bool {
        matches!(self, Self::Float(number) if number.is_nan())
    }

    /// The two zeros hash alike, and so do all NaNs, since no filter tells them apart (QRY-1).
    pub fn hash(self) -> u64 {
        match self {
            Self::Null => 0x6e75_6c6c_5f63_656c,
            Self::Integer(number) => chain((number >> 64) as u64, number as u64),
            Self::Wide(number) => XxHash64::oneshot(0, &number.to_le_bytes()),
            Self::Float(number) => if number.is_nan() { f64::NAN } else { number + 0.0 }.to_bits(),
            Self::Bytes(bytes) => XxHash64::oneshot(0, bytes),
            Self::Nested(hash) => hash,
        }
    }

    /// `None` for NULL, NaN and nested values.
    #[inline]
    pub fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(&b)),
            (Self::Wide(a), Self::Wide(b)) => Some(a.cmp(&b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(&b),
            (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    pub fn is_below(self, other: Self) -> bool {
        self.order(other) == Some(Ordering::Less)
    }
}

#[derive(Clone)]
pub struct Cells {
    nulls: Option<NullBuffer>,
    shape: Shape,
}

#[derive(Clone)]
enum Shape {
    Null,
    Truth(BooleanBuffer),
    Fixed { bytes: Buffer, width: usize, meaning: Meaning },
    Varying { bounds: Bounds, bytes: Buffer },
    List { bounds: Bounds, items: Box<Cells> },
    Struct(Vec<(String, Cells)>),
    Dictionary { keys: Box<Cells>, values: Box<Cells> },
}

#[derive(Clone, Copy)]
enum Meaning {
    Signed,
    Unsigned,
    Float,
    Bytes,
}

#[derive(Clone)]
enum Bounds {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
    Every(usize),
}

impl Bounds {
    fn at(&self, row: usize) -> Range<usize> {
        match self {
            Self::Narrow(offsets) => offsets[row] as usize..offsets[row + 1] as usize,
            Self::Wide(offsets) => offsets[row] as usize..offsets[row + 1] as usize,
            Self::Every(size) => row * size..(row + 1) * size,
        }
    }
}

impl Cells {
    pub const NULLS: Self = Self { nulls: None, shape: Shape::Null };

    /// `data` must be as Arrow decodes or builds it: valid, and no slice.
    pub fn of(data: &ArrayData) -> Result<Self> {
        Self::typed(data, data.data_type())
    }

    fn typed(data: &ArrayData, data_type: &DataType) -> Result<Self> {
        let buffer = |number: usize| data.buffers()[number].clone();
        let offsets = data.len() + usize::from(!data.is_empty());
        let narrow = || Bounds::Narrow(ScalarBuffer::new(buffer(0), 0, offsets));
        let wide = || Bounds::Wide(ScalarBuffer::new(buffer(0), 0, offsets));
        let child = || Self::of(&data.child_data()[0]).map(Box::new);
        let shape = match data_type {
            DataType::Null => Shape::Null,
            DataType::Boolean => Shape::Truth(BooleanBuffer::new(buffer(0), 0, data.len())),
            DataType::Utf8 | DataType::Binary => Shape::Varying { bounds: narrow(), bytes: buffer(1) },
            DataType::LargeUtf8 | DataType::LargeBinary => Shape::Varying { bounds: wide(), bytes: buffer(1) },
            DataType::FixedSizeBinary(width) => {
                Shape::Fixed { bytes: buffer(0), width: *width as usize, meaning: Meaning::Bytes }
            }
            DataType::List(_) | DataType::Map(..) => Shape::List { bounds: narrow(), items: child()? },
            DataType::LargeList(_) => Shape::List { bounds: wide(), items: child()? },
            DataType::FixedSizeList(_, size) => Shape::List { bounds: Bounds::Every(*size as usize), items: child()? },
            DataType::Dictionary(key, _) => {
                Shape::Dictionary { keys: Box::new(Self::typed(data, key)?), values: child()? }
            }
            DataType::Struct(fields) => {
                let children = fields.iter().zip(data.child_data());
                Shape::Struct(
                    children.map(|(field, data)| Ok((field.name().clone(), Self::of(data)?))).collect::<Result<_>>()?,
                )
            }
            other => {
                let width =
                    other.primitive_width().ok_or_else(|| unknown(format!("values of type {other} are not read")))?;
                let meaning = match other {
                    _ if other.is_floating() => Meaning::Float,
                    _ if other.is_unsigned_integer() => Meaning::Unsigned,
                    _ => Meaning::Signed,
                };
                Shape::Fixed { bytes: buffer(0), width, meaning }
            }
        };
        Ok(Self { nulls: data.nulls().cloned(), shape })
    }

    /// The field at the end of `path`. A list on the way stays one, and a NULL struct has NULL fields.
    pub fn descend(self, path: &[String]) -> Result<Self> {
        let Some((name, rest)) = path.split_first() else { return Ok(self) };
        match self.shape {
            Shape::List { bounds, items } => {
                Ok(Self { shape: Shape::List { bounds, items: Box::new(items.descend(rest)?) }, ..self })
            }
            Shape::Struct(mut fields) => {
                // Only a packed struct comes with more fields than were asked for. A lone one may have an older name.
                let position = fields.iter().position(|(own, _)| own == name || fields.len() == 1);
                let (_, field) =
                    fields.swap_remove(position.ok_or_else(|| unknown(format!("a file has no field `{name}`")))?);
                Self { nulls: NullBuffer::union(self.nulls.as_ref(), field.nulls.as_ref()), ..field }.descend(rest)
            }
            _ => Err(unknown(format!("a file has no field `{name}`"))),
        }
    }

    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'_> {
        match &self.shape {
            _ if !self.is_valid(row) => Cell::Null,
            Shape::Fixed { bytes, width, meaning } => fixed(&bytes[row * width..][..*width], *meaning),
            Shape::Varying { bounds, bytes } => Cell::Bytes(&bytes[bounds.at(row)]),
            _ => self.get_other(row),
        }
    }

    fn get_other(&self, row: usize) -> Cell<'_> {
        match &self.shape {
            Shape::Truth(truths) => Cell::Integer(truths.value(row).into()),
            Shape::List { bounds, items } => {
                Cell::Nested(bounds.at(row).map(|item| items.get(item).hash()).fold(0, chain))
            }
            Shape::Struct(fields) => Cell::Nested(fields.iter().map(|(_, field)| field.get(row).hash()).fold(1, chain)),
            Shape::Dictionary { keys, values } => values.get(keys.number(row) as usize),
            Shape::Null | Shape::Fixed { .. } | Shape::Varying { .. } => Cell::Null,
        }
    }

    /// For a column of ids or counts. Anything else gives a number that names no row.
    #[inline]
    pub fn number(&self, row: usize) -> u64 {
        if let Cell::Integer(number) = self.get(row) { number as u64 } else { u64::MAX }
    }

    /// A value as Arrow stores it. NULL has no bytes.
    pub fn bytes(&self, row: usize) -> &[u8] {
        match &self.shape {
            _ if !self.is_valid(row) => &[],
            Shape::Fixed { bytes, width, .. } => &bytes[row * width..][..*width],
            Shape::Varying { bounds, bytes } => &bytes[bounds.at(row)],
            Shape::Dictionary { keys, values } => values.bytes(keys.number(row) as usize),
            Shape::Null | Shape::Truth(_) | Shape::List { .. } | Shape::Struct(_) => &[],
        }
    }

    pub fn is_null(&self, row: usize) -> bool {
        if matches!(self.shape, Shape::List { .. } | Shape::Struct(_)) {
            !self.is_valid(row)
        } else {
            self.get(row).is_null()
        }
    }

    /// The items of all lists, and which of them this row has. `None` unless the row is a list.
    pub fn items(&self, row: usize) -> Option<(&Self, Range<usize>)> {
        match &self.shape {
            Shape::List { bounds, items } if self.is_valid(row) => Some((items, bounds.at(row))),
            _ => None,
        }
    }

    /// The first `rows` of a column of numbers, or of lists of as many numbers each, as Arrow stores them.
    pub fn packed(&self, rows: usize) -> Option<&[u8]> {
        match &self.shape {
            Shape::Fixed { bytes, width, .. } => bytes.get(..rows * width),
            Shape::List { bounds: Bounds::Every(size), items } => items.packed(rows * size),
            _ => None,
        }
    }

    pub fn may_have_nulls(&self) -> bool {
        matches!(self.shape, Shape::Null | Shape::Dictionary { .. })
            || self.nulls.as_ref().is_some_and(|nulls| nulls.null_count() > 0)
    }

    pub fn is_list(&self) -> bool {
        matches!(self.shape, Shape::List { .. })
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        let Shape::Struct(fields) = &self.shape else { return None };
        fields.iter().find(|(own, _)| own == name).map(|(_, field)| field)
    }

    /// Visits what a row holds below all lists, but for NULL.
    pub fn leaves<'a>(&'a self, row: usize, visit: &mut dyn FnMut(&'a Self, usize)) {
        match self.items(row) {
            Some((items, range)) => range.for_each(|item| items.leaves(item, visit)),
            None if self.is_null(row) => {}
            None => visit(self, row),
        }
    }

    /// Appends these rows, as a vector's components. A NULL counts as the number that lies under it, as in Lance's scan.
    pub fn floats(&self, rows: Range<usize>, out: &mut Vec<f32>) {
        match &self.shape {
            Shape::Fixed { bytes, width: 4, meaning: Meaning::Float } => {
                out.extend(bytes[rows.start * 4..rows.end * 4].as_chunks().0.iter().copied().map(f32::from_le_bytes));
            }
            Shape::Fixed { bytes, width, meaning } => {
                out.extend(rows.map(|row| match fixed(&bytes[row * width..][..*width], *meaning) {
                    Cell::Float(number) => number as f32,
                    Cell::Integer(number) => number as f32,
                    Cell::Bytes(&[low, high]) => bf16::from_le_bytes([low, high]).into(),
                    _ => f32::NAN,
                }));
            }
            _ => out.extend(rows.map(|_| f32::NAN)),
        }
    }
}

#[inline]
fn fixed(bytes: &[u8], meaning: Meaning) -> Cell<'_> {
    fn whole<const N: usize>(bytes: &[u8]) -> [u8; N] {
        bytes.try_into().unwrap_or([0; N])
    }
    match (meaning, bytes.len()) {
        (Meaning::Signed, 8) => Cell::Integer(i64::from_le_bytes(whole(bytes)).into()),
        (Meaning::Unsigned, 8) => Cell::Integer(u64::from_le_bytes(whole(bytes)).into()),
        (Meaning::Signed, 16) => Cell::Integer(i128::from_le_bytes(whole(bytes))),
        (Meaning::Signed, 32) => Cell::Wide(i256::from_le_bytes(whole(bytes))),
        (Meaning::Signed | Meaning::Unsigned, width) => {
            let number = bytes.iter().rev().fold(0, |number, &byte| number << 8 | i128::from(byte));
            let spare = if matches!(meaning, Meaning::Signed) { 128 - 8 * width } else { 0 };
            Cell::Integer(number << spare >> spare)
        }
        (Meaning::Float, 2) => Cell::Float(f16::from_le_bytes(whole(bytes)).into()),
        (Meaning::Float, 4) => Cell::Float(f32::from_le_bytes(whole(bytes)).into()),
        (Meaning::Float, _) => Cell::Float(f64::from_le_bytes(whole(bytes))),
        (Meaning::Bytes, _) => Cell::Bytes(bytes),
    }
}
