// Waits for a person in the middle of ordinary code.

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <witfold.h>

WITFOLD_REQUESTS({"workspace": "write"});

#define EXPENSE WITFOLD_JSON({                                                     \
    "type": "object",                                                              \
    "properties": {                                                                \
        "item": {"type": "string", "description": "What was bought."},             \
        "amount": {"type": "number", "minimum": 0, "description": "What it cost."} \
    },                                                                             \
    "required": ["item", "amount"]                                                 \
})

#define DECISION WITFOLD_JSON({                                                               \
    "type": "object",                                                                         \
    "properties": {                                                                           \
        "approved": {"type": "boolean", "description": "Whether to pay it."},                 \
        "comment": {"type": ["string", "null"], "description": "A word to whoever filed it."} \
    },                                                                                        \
    "required": ["approved"]                                                                  \
})

static bool append(const char *line) {
    FILE *log = fopen("/workspace/expenses.log", "a");
    return log && fprintf(log, "%s\n", line) >= 0 && fclose(log) == 0;
}

static witfold_json cannot_write(void) { return witfold_fail("cannot write expenses.log: %s", strerror(errno)); }

WITFOLD_TOOL(submit,
    .description = "File an expense and wait for a manager's decision.",
    .input_schema = EXPENSE,
    .output_schema = WITFOLD_JSON({
        "type": "object", "properties": {"approved": {"type": "boolean"}}, "required": ["approved"]
    }),
    .options = "{\"annotations\": {\"destructiveHint\": false, \"openWorldHint\": false},"
               " \"suspendSchema\": " EXPENSE ", \"resumeSchema\": " DECISION "}")
{
    witfold_json item = witfold_get(input, "item"), amount = witfold_get(input, "amount");
    if (!append(witfold_format("submitted %s %.15g", item, witfold_number(amount)))) return cannot_write();

    witfold_json decision = witfold_suspend("Approve this expense?", input, NULL);
    witfold_json approved = witfold_get(decision, "approved"), comment = witfold_get(decision, "comment");
    const char *line = witfold_format("%s %s", witfold_is_true(approved) ? "approved" : "rejected", item);
    if (!append(witfold_is_null(comment) ? line : witfold_format("%s %s", line, comment))) return cannot_write();
    return witfold_format("{\"approved\": %s}", approved);
}
