//! Scaffolds and builds plugins.
