//! The workspace from Rust: its root, its search, and embedding providers.
