//! The envelope of a shape, whether it is stored as coordinates, as WKB or as WKT.

use super::cells::{Cell, Cells};

const MAX_DEPTH: usize = 32;

/// The least x and y, and the greatest.
pub type Envelope = [f64; 4];

/// That of an empty shape.
pub const NOWHERE: Envelope = [f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY];

pub fn joined(a: Envelope, b: Envelope) -> Envelope {
    [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]
}

/// `None` if its encoding is not understood.
pub fn envelope(cells: &Cells, at: usize) -> Option<Envelope> {
    let float = |cells: &Cells, at| if let Cell::Float(number) = cells.get(at) { Some(number) } else { None };
    if let Some((items, mut range)) = cells.items(at) {
        // A point is a struct or a list of numbers.
        return match range.clone().take(2).map(|item| float(items, item)).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[x, y]) => Some(joined(NOWHERE, [x, y, x, y])),
            _ => range.try_fold(NOWHERE, |so_far, item| Some(joined(so_far, envelope(items, item)?))),
        };
    }
    let fields = |names: [&str; 4]| {
        let corners: Option<Vec<_>> = names.iter().map(|name| float(cells.field(name)?, at)).collect();
        Some(joined(NOWHERE, corners?.try_into().ok()?))
    };
    match cells.get(at) {
        Cell::Null => Some(NOWHERE),
        Cell::Bytes(mut bytes @ [0 | 1, ..]) => of_wkb(&mut bytes, 0),
        Cell::Bytes(text) => of_wkt(str::from_utf8(text).ok()?),
        _ => fields(["xmin", "ymin", "xmax", "ymax"]).or_else(|| fields(["x", "y", "x", "y"])),
    }
}

fn of_wkt(text: &str) -> Option<Envelope> {
    text.split(['(', ')', ',']).try_fold(NOWHERE, |so_far, part| {
        match part.split_whitespace().map_while(|word| word.parse().ok()).collect::<Vec<f64>>()[..] {
            [] => Some(so_far),
            [x, y, ..] => Some(joined(so_far, [x, y, x, y])),
            [_] => None,
        }
    })
}

fn of_wkb(bytes: &mut &[u8], depth: usize) -> Option<Envelope> {
    let is_little = *bytes.split_off_first().filter(|_| depth < MAX_DEPTH)? == 1;
    let number = |bytes: &mut &[u8], size: usize| {
        let (digits, push) = (bytes.split_off(..size)?.iter(), |number: u64, &byte: &u8| number << 8 | u64::from(byte));
        Some(if is_little { digits.rfold(0, push) } else { digits.fold(0, push) })
    };
    // ISO counts further axes in thousands. The extended form has a flag for each, and one for a reference system.
    let code = number(bytes, 4)?;
    let (kind, flags) = (code & 0xffff, code >> 29);
    let axes = 2 + (kind / 1000).count_ones() + (flags >> 1).count_ones();
    bytes.split_off(..4 * (flags & 1) as usize)?;
    let points = |bytes: &mut &[u8], count: u64| {
        (0..count).try_fold(NOWHERE, |so_far, _| {
            let (x, y) = (f64::from_bits(number(bytes, 8)?), f64::from_bits(number(bytes, 8)?));
            bytes.split_off(..8 * (axes as usize - 2))?;
            Some(joined(so_far, [x, y, x, y]))
        })
    };
    let line = |bytes: &mut &[u8]| number(bytes, 4).and_then(|count| points(bytes, count));
    match kind % 1000 {
        1 => points(bytes, 1),
        2 => line(bytes),
        3 => (0..number(bytes, 4)?).try_fold(NOWHERE, |so_far, _| Some(joined(so_far, line(bytes)?))),
        4..=7 => (0..number(bytes, 4)?).try_fold(NOWHERE, |so_far, _| Some(joined(so_far, of_wkb(bytes, depth + 1)?))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_encodings_give_the_envelope() {
        assert_eq!(of_wkt("MULTIPOLYGON Z (((0 1 9, -2 5 9)), EMPTY)"), Some([-2.0, 1.0, 0.0, 5.0]));
        let point = |x: f64, y: f64| [&[0, 0, 0, 0, 1][..], &x.to_be_bytes(), &y.to_be_bytes()].concat();
        let two = [vec![1, 4, 0, 0, 0, 2, 0, 0, 0], point(3.0, -1.0), point(1.0, 2.0)].concat();
        assert_eq!(of_wkb(&mut &two[..], 0), Some([1.0, -1.0, 3.0, 2.0]));
        assert!((0..two.len()).all(|length| of_wkb(&mut &two[..length], 0).is_none()));
    }
}
