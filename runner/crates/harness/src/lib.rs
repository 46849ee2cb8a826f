//! Takes cases through an implementation, and records what it did.
//!
//! A case flows one way. [`corpus`] loads it, [`drive`] sends its steps through an adapter, `compare` holds each
//! answer against the golden one, and [`grade`] gathers one [`record`]. [`verdict`], [`baseline`] and [`matrix`] judge
//! records. Nothing here can call the reference, so an answer is never compared with anything but its case.
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

pub mod baseline;
pub mod bundle;
pub mod compare;
pub mod corpus;
pub mod doctor;
pub mod drive;
pub mod files;
pub mod fingerprint;
pub mod frozen;
pub mod grade;
pub mod matrix;
pub mod output;
pub mod record;
pub mod regen;
pub mod shard;
pub mod text;
pub mod verdict;
