use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fs;
use witfold_sdk::{Context, Result, tool};

#[derive(Deserialize, JsonSchema)]
struct Note {
    /// What to remember.
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Saved {
    id: u64,
}

/// Save a note, and return its number.
#[tool(workspace = "write")]
fn add(note: Note, cx: Context) -> Result<Saved> {
    let id = cx.storage().get("last")?.unwrap_or(0) + 1;
    fs::write(cx.workspace().join(format!("note-{id}.md")), note.text)?;
    cx.storage().set("last", &id)?;
    Ok(Saved { id })
}

#[cfg(test)]
mod tests {
    use super::*;
    use witfold_sdk::testing::FakeContext;

    #[test]
    fn notes_are_numbered_and_saved() -> Result<()> {
        let fake = FakeContext::new();
        add(Note { text: "milk".into() }, fake.context())?;
        assert_eq!(add(Note { text: "eggs".into() }, fake.context())?.id, 2);
        assert_eq!(fs::read_to_string(fake.context().workspace().join("note-2.md"))?, "eggs");
        Ok(())
    }
}
