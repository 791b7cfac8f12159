//! A host under long use, on a machine that fails it, and given what nobody meant it to get.

mod address_space;
mod damage;
mod descriptors;
mod full_disk;
mod fuzz;
mod read_only;
mod saved_files;
mod small_disk;
mod soak;
mod stakes;

use crate::harness::programs::{CREATE, WRITE, open};
use serde_json::{Value, json};

/// The input with which `file_program` makes a file.
fn writing(path: &str, text: &str) -> Value {
    json!({"ops": [open(path, CREATE, WRITE), "Require", {"Append": [1, text]}, "Require"]})
}
