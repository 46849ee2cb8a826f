//! Words on which two stemmers or tokenizers may part. Most are made of a stem and an ending, and need not exist.

use std::collections::BTreeSet;

const ENGLISH_STEMS: &str = "add agree ann bus commun cop cri di ebb egg emerg even fall gener happi herr hop inn \
    intern lat ly nation odd organ out past proceed relat run sens sk succ ty univers us";
const ENGLISH_ENDINGS: &str = "s es ed ing ly ingly al ally er eral ency ity ization ational ment ness ous ive able \
    ogist ful ies y e";

/// Each language by Lance's name, with its stems and its endings.
pub const LANGUAGES: [(&str, &str, &str); 17] = [
    ("Arabic", "كتاب مدرس الكتاب والبيت بالقلم", "ة ات ون ين ها هم ي"),
    ("Danish", "hus hund bil løb kærlig bestem", "e en et er erne hed ende st s igst"),
    ("Dutch", "huis boek lop maan mogelijk licham", "en s e heid ing lijk baar je tje end"),
    ("Finnish", "talo kirja käsi kaupunki", "n ssa sta lla lle t ksi mme kin ja nsa"),
    ("French", "chant maison nation heur chev étudi", "e s es ement aient ions euse aux ité ation ée er"),
    ("German", "haus häus lehrer schön straß erleb freund", "e en er ern es in innen ung lich keit nis nisse st et"),
    ("Greek", "άνθρωπ γράφ θάλασσ παιδ", "ος ου οι ων ω ουμε α ες ιά"),
    ("Hungarian", "ház könyv ember város", "ak ek ban ben nak nek ból val unk at"),
    ("Italian", "cas parl nazion ragazz fin", "a e i o are ando ato mente ità azione issimo"),
    ("Norwegian", "hus bok kjærlig løp bil", "e en et er ene het ende s ers ast"),
    ("Portuguese", "cas fal naç feliz menin", "a as o ar ando ão ões mente idade amos"),
    ("Romanian", "cas copil lucr frumo țar", "a ă ul ului ilor ează ești ație ele"),
    ("Russian", "дом книг красив говор ёлк", "а ы ом ами ов ый ая ить ил ость е"),
    ("Spanish", "cas habl naci feliz niñ inform", "a as o ar ando ón ones mente idad ación acion"),
    ("Swedish", "hus bok flick kärlek löp", "a en et er arna het ande s ets lig"),
    ("Tamil", "வீடு மரம் புத்தகம் படி", "கள் இல் க்கு ஐ த்தான்"),
    ("Turkish", "ev kitap göz çocuk", "ler lar de da den in im iniz lerimiz"),
];

/// For the tokenizers: what one splits and another does not.
pub const MIXED: [&str; 6] = [
    "It's a well-known fact: 3.14 isn't π, and e-mail goes to a_b@example.invalid",
    "Straße İstanbul ǅ ﬁne ＦＵＬＬ naïve cafe\u{301}",
    "東京都に住んでいます 北京大学的学生 서울에서",
    "ภาษาไทยไม่มีช่องว่าง हिन्दी भाषा",
    "camelCase snake_case C++ x86_64 👩‍👩‍👧 tab\tand\u{a0}space",
    "supercalifragilisticexpialidocious_and_then_some_more_letters",
];

pub fn inflected(stems: &str, endings: &str) -> Vec<String> {
    let forms = |stem| endings.split_whitespace().chain([""]).map(move |ending| format!("{stem}{ending}"));
    stems.split_whitespace().flat_map(forms).collect()
}

/// Those of the rules too, as a sample of real prose.
pub fn english() -> Vec<String> {
    let prose = conformance_spec::rules::all().iter().flat_map(|rule| rule.text.split(|c: char| !c.is_alphabetic()));
    let prose = prose.filter(|word| !word.is_empty()).map(str::to_lowercase);
    Vec::from_iter(BTreeSet::from_iter(inflected(ENGLISH_STEMS, ENGLISH_ENDINGS).into_iter().chain(prose)))
}
