//! Sets of rows, as index files hold them.

use anyhow::{Context, Result};
use roaring::{RoaringBitmap, RoaringTreemap};

/// As LAY-17 lays it out.
pub fn decode(mut bytes: &[u8]) -> Result<RoaringTreemap> {
    let number = |bytes: &mut &[u8]| Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?));
    let mut read = || {
        let mut bitmaps = Vec::new();
        for _ in 0..number(&mut bytes)? {
            let (fragment, size) = (number(&mut bytes)?, number(&mut bytes)?);
            bitmaps.push((fragment, RoaringBitmap::deserialize_from(bytes.split_off(..size as usize)?).ok()?));
        }
        Some(RoaringTreemap::from_bitmaps(bitmaps))
    };
    read().context("a set of rows is garbled")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_set_that_is_cut_short_is_refused() {
        let mut bitmap = Vec::new();
        RoaringBitmap::from([1, 5]).serialize_into(&mut bitmap).unwrap();
        let bytes = [[1, 7, bitmap.len() as u32].map(u32::to_le_bytes).concat(), bitmap].concat();
        assert!(decode(&bytes).unwrap().iter().eq([7 << 32 | 1, 7 << 32 | 5]));
        assert!((0..bytes.len()).all(|length| decode(&bytes[..length]).is_err()));
    }
}
