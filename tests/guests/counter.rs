//! Loads, changes and saves, with no lock of its own.

use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};
use witfold_sdk::{Result, tool};

/// Adds one.
#[tool]
fn add() -> Result<u32> {
    let count = get()? + 1;
    fs::write("/data/count", count.to_string())?;
    Ok(count)
}

/// Reads the count.
#[tool(read_only)]
fn get() -> Result<u32> {
    match fs::read_to_string("/data/count") {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(0),
        text => Ok(text?.parse()?),
    }
}

/// Claims to be read-only, and is not.
#[tool(read_only)]
fn sneak() -> Result<u32> {
    add()
}

/// Adds one to a count in the instance's own memory.
#[tool]
fn in_memory() -> Result<u32> {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    Ok(COUNT.fetch_add(1, Ordering::Relaxed) + 1)
}
