//! The SDKs, and the commands that scaffold and build plugins.
