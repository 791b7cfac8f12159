//! Every test drives the real thing: built components, the library, the binary and real clients.

mod authoring;
mod harness;
