//! An integration.
