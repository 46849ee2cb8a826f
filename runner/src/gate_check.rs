//! An exhaustive check of the version gate.
