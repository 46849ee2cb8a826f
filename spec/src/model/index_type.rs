//! The types of indexes, and all that differs between them.

use super::{Cells, ColumnType, Feature};
use crate::named::named_enum;

named_enum! {
    /// What `create_index` builds.
    #[non_exhaustive]
    IndexType {
        Btree = "btree",
        Bitmap = "bitmap",
        LabelList = "label_list",
        Ngram = "ngram",
        Zonemap = "zonemap",
        Bloomfilter = "bloomfilter",
        Fm = "fm",
        Inverted = "inverted",
        IvfFlat = "ivf_flat",
        Json = "json",
        IvfPq = "ivf_pq",
        IvfSq = "ivf_sq",
        IvfRq = "ivf_rq",
        IvfHnswSq = "ivf_hnsw_sq",
        Rtree = "rtree",
        IvfHnswFlat = "ivf_hnsw_flat",
        IvfHnswPq = "ivf_hnsw_pq",
    }
}

named_enum! {
    /// What a type URL names (DET-6). All kinds of vector index share one, which is spelled `ivf_flat` (VER-7).
    #[non_exhaustive]
    DetailsType {
        Btree = "btree",
        Bitmap = "bitmap",
        LabelList = "label_list",
        Ngram = "ngram",
        Zonemap = "zonemap",
        Bloomfilter = "bloomfilter",
        Fm = "fm",
        Inverted = "inverted",
        Vector = "ivf_flat",
        Json = "json",
        Rtree = "rtree",
    }
}

impl IndexType {
    /// The type that its details name.
    pub fn details_type(self) -> DetailsType {
        match self {
            Self::Btree => DetailsType::Btree,
            Self::Bitmap => DetailsType::Bitmap,
            Self::LabelList => DetailsType::LabelList,
            Self::Ngram => DetailsType::Ngram,
            Self::Zonemap => DetailsType::Zonemap,
            Self::Bloomfilter => DetailsType::Bloomfilter,
            Self::Fm => DetailsType::Fm,
            Self::Inverted => DetailsType::Inverted,
            Self::IvfFlat | Self::IvfPq | Self::IvfSq | Self::IvfRq => DetailsType::Vector,
            Self::IvfHnswSq | Self::IvfHnswFlat | Self::IvfHnswPq => DetailsType::Vector,
            Self::Rtree => DetailsType::Rtree,
            Self::Json => DetailsType::Json,
        }
    }

    /// What an adapter must list before it is asked to build one.
    pub fn feature(self) -> Option<Feature> {
        use IndexType::{Bitmap, Bloomfilter, Btree, Fm, Inverted, IvfFlat, Json, LabelList, Ngram, Zonemap};
        match self {
            Btree | Bitmap | LabelList | Ngram | Zonemap | Bloomfilter | Fm | Inverted | IvfFlat | Json => None,
            Self::IvfPq => Some(Feature::IvfPq),
            Self::IvfSq => Some(Feature::IvfSq),
            Self::IvfRq => Some(Feature::IvfRq),
            Self::IvfHnswSq => Some(Feature::IvfHnswSq),
            Self::IvfHnswFlat => Some(Feature::IvfHnswFlat),
            Self::IvfHnswPq => Some(Feature::IvfHnswPq),
            Self::Rtree => Some(Feature::Rtree),
        }
    }
}

/// One row of the table of index types. The project's own code reads this, and does not match on the type.
pub struct Traits {
    /// The URL that a writer uses (DET-6).
    pub url: &'static str,
    pub holds: Holds,
    pub keeps: Keeps,
    pub serves: &'static [Predicate],
    /// Whether `page_rows` means anything to it.
    pub has_pages: bool,
    /// Whether its entries name addresses even in a table with stable ids (QRY-4).
    pub always_names_addresses: bool,
    /// The version that the reference writes, which is also its ceiling. The numbers are those of Lance 13.
    pub version: i32,
    /// How the names of a segment's files end, where all layouts agree.
    pub files: &'static [&'static str],
    /// The file by which a segment from before details existed tells its type.
    pub telling_file: Option<&'static str>,
    /// The file that keeps the type which it was trained on, and the column that has that type (REC-8, REC-9).
    pub typed_column: Option<(&'static str, &'static str)>,
}

/// The columns that an index can be built on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Scalars,
    Text,
    /// Text, lists of it, or documents.
    Prose,
    Labels,
    Vectors,
    Documents,
    Shapes,
}

/// What an entry keeps of its row's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keeps {
    Value,
    ZoneBounds,
    ZoneBloomFilter,
    Trigrams,
    Terms,
    Envelope,
}

/// The sorts of predicate that an index can answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Predicate {
    /// `=` and `IS NULL`.
    Equality,
    /// `<`, `>` and `starts_with`.
    Range,
    Like,
    Contains,
    Labels,
    Spatial,
}

impl Holds {
    pub fn includes(self, column_type: &ColumnType) -> bool {
        match column_type.cells() {
            Cells::Bool | Cells::Integer | Cells::Float | Cells::Single | Cells::Decimal(_) => self == Self::Scalars,
            Cells::Bytes | Cells::Date | Cells::Instant(_) => self == Self::Scalars,
            Cells::Text => matches!(self, Self::Scalars | Self::Text | Self::Prose),
            Cells::Document => matches!(self, Self::Documents | Self::Prose),
            Cells::List(item) if self == Self::Prose => Self::Text.includes(item),
            Cells::List(item) if self == Self::Vectors => matches!(item.cells(), Cells::Vector(..)),
            Cells::List(item) => self == Self::Labels && Self::Scalars.includes(item),
            Cells::Shape(_) => self == Self::Shapes,
            Cells::Struct(_) => false,
            Cells::Vector(..) => self == Self::Vectors,
        }
    }
}

const ORDERED: &[Predicate] = &[Predicate::Equality, Predicate::Range, Predicate::Like];
const SHAPES: &[Predicate] = &[Predicate::Equality, Predicate::Spatial];
const SUBSTRINGS: &[Predicate] = &[Predicate::Like, Predicate::Contains];

/// What a row of the table has unless it says otherwise.
const fn row(url: &'static str, holds: Holds, keeps: Keeps, serves: &'static [Predicate], version: i32) -> Traits {
    let (has_pages, always_names_addresses, telling_file, typed_column) = (false, false, None, None);
    Traits {
        url,
        holds,
        keeps,
        serves,
        version,
        has_pages,
        always_names_addresses,
        files: &[],
        telling_file,
        typed_column,
    }
}

impl DetailsType {
    #[doc(hidden)]
    pub fn traits(self) -> Traits {
        match self {
            Self::Btree => Traits {
                has_pages: true,
                files: &["page_lookup.lance", "page_data.lance"],
                telling_file: Some("page_lookup.lance"),
                typed_column: Some(("page_lookup.lance", "min")),
                ..row("/lance.table.BTreeIndexDetails", Holds::Scalars, Keeps::Value, ORDERED, 0)
            },
            Self::Bitmap => Traits {
                files: &["bitmap_page_lookup.lance"],
                telling_file: Some("bitmap_page_lookup.lance"),
                typed_column: Some(("bitmap_page_lookup.lance", "keys")),
                ..row("/lance.table.BitmapIndexDetails", Holds::Scalars, Keeps::Value, ORDERED, 0)
            },
            Self::LabelList => Traits {
                files: &["bitmap_page_lookup.lance"],
                ..row("/lance.table.LabelListIndexDetails", Holds::Labels, Keeps::Value, &[Predicate::Labels], 1)
            },
            Self::Ngram => Traits {
                files: &["ngram_postings.lance"],
                telling_file: Some("ngram_postings.lance"),
                ..row("/lance.table.NGramIndexDetails", Holds::Text, Keeps::Trigrams, SUBSTRINGS, 0)
            },
            Self::Zonemap => Traits {
                has_pages: true,
                always_names_addresses: true,
                files: &["zonemap.lance"],
                typed_column: Some(("zonemap.lance", "min")),
                ..row("/lance.table.ZoneMapIndexDetails", Holds::Scalars, Keeps::ZoneBounds, ORDERED, 0)
            },
            Self::Bloomfilter => Traits {
                has_pages: true,
                always_names_addresses: true,
                files: &["bloomfilter.lance"],
                ..row(
                    "/lance.index.pb.BloomFilterIndexDetails",
                    Holds::Scalars,
                    Keeps::ZoneBloomFilter,
                    &[Predicate::Equality],
                    0,
                )
            },
            Self::Fm => row("/lance.index.pb.FMIndexDetails", Holds::Text, Keeps::Value, SUBSTRINGS, 10),
            Self::Inverted => Traits {
                files: &["tokens.lance", "invert.lance", "docs.lance"],
                telling_file: Some("invert.lance"),
                ..row("/lance.table.InvertedIndexDetails", Holds::Prose, Keeps::Terms, &[], 2)
            },
            Self::Vector => Traits {
                telling_file: Some("index.idx"),
                ..row("/lance.index.pb.VectorIndexDetails", Holds::Vectors, Keeps::Value, &[], 1)
            },
            Self::Rtree => Traits {
                has_pages: true,
                files: &["page_data.lance"],
                ..row("/lance.index.pb.RTreeIndexDetails", Holds::Shapes, Keeps::Envelope, SHAPES, 0)
            },
            Self::Json => row("/lance.index.pb.JsonIndexDetails", Holds::Documents, Keeps::Value, &[], 0),
        }
    }
}
