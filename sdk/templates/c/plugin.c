#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <witfold.h>

WITFOLD_REQUESTS({"workspace": "write"});

WITFOLD_TOOL(add,
    .description = "Save a note, and return its number.",
    .input_schema = WITFOLD_JSON({
        "type": "object",
        "properties": {"text": {"type": "string", "description": "What to remember."}},
        "required": ["text"]
    }))
{
    int id = witfold_number(witfold_storage_get("last")) + 1;
    FILE *note = fopen(witfold_format("/workspace/note-%d.md", id), "w");
    bool is_saved = note && fputs(witfold_string(witfold_get(input, "text")), note) != EOF && fclose(note) == 0;
    if (!is_saved || !witfold_storage_set("last", witfold_format("%d", id)))
        return witfold_fail("cannot save the note: %s", strerror(errno));
    return witfold_format("{\"id\": %d}", id);
}
