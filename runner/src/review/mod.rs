//! What a change to the format breaks.
