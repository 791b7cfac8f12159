//! Keeps notes as files in the tenant's workspace, with nothing but `std::fs`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{fs, io};
use witfold_sdk::{Output, Result, bail, json, tool};

const FOLDER: &str = "/workspace/notes";
const SHOWN_TO_MODEL: usize = 20;

#[derive(Deserialize, JsonSchema)]
struct NewNote {
    /// What to remember.
    #[schemars(length(min = 1))]
    text: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct NoteId {
    /// The note's number.
    id: u64,
}

#[derive(Serialize, JsonSchema)]
struct Note {
    id: u64,
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Notes {
    notes: Vec<Note>,
}

/// Save a note, and return its number.
#[tool(workspace = "write", destructive = false, open_world = false)]
fn add(note: NewNote) -> Result<NoteId> {
    fs::create_dir_all(FOLDER)?;
    // Safe without a lock: the host makes this plugin's calls for one tenant take turns.
    let id = ids()?.last().map_or(1, |last| last + 1);
    fs::write(path(id), note.text)?;
    Ok(NoteId { id })
}

/// List the saved notes, oldest first.
#[tool(workspace = "read", read_only, open_world = false)]
fn list() -> Result<Output<Notes>> {
    let read = |id| Ok(Note { id, text: fs::read_to_string(path(id))? });
    let notes = ids()?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let view = json!({"count": notes.len(), "latest": notes[notes.len().saturating_sub(SHOWN_TO_MODEL)..]});
    Ok(Output::new(Notes { notes }).model_view(view))
}

/// Delete a note by its number.
#[tool(workspace = "write", open_world = false)]
fn delete(note: NoteId) -> Result<NoteId> {
    match fs::remove_file(path(note.id)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!("there is no note {}", note.id),
        removed => Ok(removed.map(|()| note)?),
    }
}

fn path(id: u64) -> String {
    format!("{FOLDER}/{id}.md")
}

fn ids() -> Result<Vec<u64>> {
    let entries = match fs::read_dir(FOLDER) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let id_of = |entry: &fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        name.strip_suffix(".md")?.parse().ok().filter(|id| name == format!("{id}.md"))
    };
    let mut ids: Vec<u64> = entries.iter().filter_map(id_of).collect();
    ids.sort_unstable();
    Ok(ids)
}
