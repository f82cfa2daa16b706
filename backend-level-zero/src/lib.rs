//! The Level Zero back end of falx.
