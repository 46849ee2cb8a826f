//! Names every documented item of `conformance-spec` and `reference-impl`. Most of the proof is that this compiles.

#![allow(clippy::type_complexity, reason = "a signature is spelled out so that no alias can hide a change")]
#![allow(deprecated, reason = "a deprecated item still works")]

/// The type has these traits, and can cross threads.
macro_rules! traits {
    ($type:ty: $($bound:tt)+) => {{
        fn holds<T: Send + Sync + Unpin + $($bound)+>() {}
        holds::<$type>();
    }};
}

/// A literal with exactly these fields makes the struct.
macro_rules! fields {
    ($type:ty { $($field:ident: $field_type:ty),* $(,)? } $($bound:tt)+) => {{
        type Pinned = $type;
        let _ = |$($field: $field_type),*| Pinned { $($field),* };
        traits!($type: $($bound)+);
    }};
}

macro_rules! anything {
    ($type:ty) => {
        _
    };
}

/// A match with no wildcard covers the enum, and each variant is made from exactly these fields.
macro_rules! variants {
    ($type:ty {
        $($variant:ident $(($item:ty))? $({ $($field:ident: $field_type:ty),* $(,)? })?),+ $(,)?
    } $($bound:tt)+) => {{
        type Pinned = $type;
        let _ = |value: Pinned| match value {
            $(Pinned::$variant $((anything!($item)))? $({ $($field: _),* })? => {})+
        };
        $(
            $(let _: fn($item) -> Pinned = Pinned::$variant;)?
            $(let _ = |$($field: $field_type),*| Pinned::$variant { $($field),* };)?
        )+
        traits!($type: $($bound)+);
    }};
}

/// An enum whose variants have these names and this order.
macro_rules! named {
    ($type:ty { $($variant:ident = $name:literal),+ $(,)? }) => {{
        variants!($type { $($variant),+ } crate::Wire + Copy + Ord + std::hash::Hash);
        let _: fn($type) -> &'static str = <$type>::name;
        let all: &'static [$type] = <$type>::ALL;
        assert_eq!(all, [$(<$type>::$variant),+]);
        assert!(all.is_sorted());
        for (&variant, name) in all.iter().zip([$($name),+]) {
            assert_eq!((variant.name(), variant.to_string().as_str()), (name, name));
            assert_eq!(name.parse::<$type>(), Ok::<_, String>(variant));
            assert_eq!(serde_json::json!(variant), name);
            assert_eq!(serde_json::from_value::<$type>(name.into()).unwrap(), variant);
        }
        assert!("no such name".parse::<$type>().is_err());
    }};
}

mod behaviour;
mod messages;
mod reference;
mod spec_items;
mod spec_types;

trait Plain: std::fmt::Debug + Clone + PartialEq {}
impl<T: std::fmt::Debug + Clone + PartialEq> Plain for T {}

trait Wire: Plain + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema {}
impl<T: Plain + serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema> Wire for T {}

trait Proto: Plain + Default + prost::Message {}
impl<T: Plain + Default + prost::Message> Proto for T {}
