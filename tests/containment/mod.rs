//! No plugin or tenant can hurt another.

mod audit;
mod caches;
mod compiler;
mod folders;
mod imports;
mod requests;
mod watched;
