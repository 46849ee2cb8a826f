//! Which characters all releases fold to ASCII as ANA-5 does.

/// Older releases fold by a table of their own, which has other spellings for rare letters, signs and punctuation.
pub fn is_agreed(character: char) -> bool {
    match character {
        'ĸ' | 'ŉ' => false,
        '\0'..='\u{7f}' | 'À'..='ſ' => true,
        // Greek, Cyrillic, the scripts of western and southern Asia, and those of eastern Asia.
        '\u{386}'..='\u{10ff}' | '\u{3041}'..='\u{3096}' | '\u{30a1}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' => true,
        '\u{ac00}'..='\u{d7a3}' => true,
        _ => false,
    }
}
