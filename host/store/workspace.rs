//! Working memory, and what each tenant asked to have indexed.

/// One migration.
pub(super) const TABLES: &[&str] = &[];
