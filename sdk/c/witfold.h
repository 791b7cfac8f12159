// Write witfold tools in C.
//
// Values are JSON text. Every call has a fresh instance, so nothing that these functions return needs to be freed.
// Files, clocks and randomness are the C library's.
#ifndef WITFOLD_H
#define WITFOLD_H

#include <stdbool.h>
#include <stddef.h>

// One JSON value. NULL stands for none.
typedef const char *witfold_json;

// JSON without the backslashes: WITFOLD_JSON({"type": "object"}).
#define WITFOLD_JSON(...) #__VA_ARGS__

// ---- Declaring ----

// `witfold:tool` lists what `options` can hold.
typedef struct witfold_tool {
    const char *name;
    const char *description;
    witfold_json input_schema;
    witfold_json output_schema;
    witfold_json options;
    witfold_json (*run)(witfold_json input);
    struct witfold_tool *next;
} witfold_tool;

void witfold_register(witfold_tool *tool);

// Begins a tool's function, which has the parameter `input` and returns its output:
//
//     WITFOLD_TOOL(greet, .description = "Say hello.") { return witfold_quote("hello"); }
#define WITFOLD_TOOL(NAME, ...)                                                          \
    static witfold_json witfold_run_##NAME(witfold_json);                                \
    __attribute__((constructor)) static void witfold_register_##NAME(void) {             \
        static witfold_tool tool = {.name = #NAME, .run = witfold_run_##NAME, __VA_ARGS__}; \
        witfold_register(&tool);                                                         \
    }                                                                                    \
    static witfold_json witfold_run_##NAME(__attribute__((unused)) witfold_json input)

// What the plugin asks for, once in a plugin: WITFOLD_REQUESTS({"workspace": "write"});
#define WITFOLD_REQUESTS(...) const char *witfold_requests = #__VA_ARGS__

// ---- JSON ----

// A member of an object, or an item of an array. NULL if there is none.
witfold_json witfold_get(witfold_json object, const char *key);
witfold_json witfold_at(witfold_json array, size_t index);

// The text of a string, as UTF-8 up to its first zero byte. NULL for any other value.
const char *witfold_string(witfold_json value);
// 0 for any other value.
double witfold_number(witfold_json value);
bool witfold_is_true(witfold_json value);
// True for `null` and for none.
bool witfold_is_null(witfold_json value);

// Text as a JSON string, or `null` for NULL.
witfold_json witfold_quote(const char *text);
// As `sprintf`. Text goes into JSON through `witfold_quote`.
__attribute__((format(printf, 1, 2))) const char *witfold_format(const char *format, ...);

// ---- The result ----

// Fails the call with text for the model: `return witfold_fail(...)`.
__attribute__((format(printf, 1, 2))) witfold_json witfold_fail(const char *format, ...);
// A smaller result that the model sees instead.
void witfold_model_view(witfold_json view);
// Further blocks for the model.
void witfold_add_text(const char *text);
void witfold_add_image(const char *mime_type, const void *data, size_t size);
void witfold_add_audio(const char *mime_type, const void *data, size_t size);
void witfold_add_block(witfold_json block);

// ---- The host ----

typedef struct {
    const char *kind;
    const char *message;
} witfold_failure;

typedef enum { WITFOLD_DEBUG, WITFOLD_INFO, WITFOLD_WARN, WITFOLD_ERROR } witfold_level;

// Who is calling: `tenant`, `run`, `request`, and perhaps `agent`, `workflow` and `mcp`.
witfold_json witfold_context(void);
// Waits for an approver's answer, which may take days. `answer_schema` may be NULL.
witfold_json witfold_suspend(const char *message, witfold_json payload, witfold_json answer_schema);
// Asks the tool's user. If they decline, returns NULL and sets `*reason`, where that is not NULL.
witfold_json witfold_ask(const char *message, witfold_json answer_schema, const char **reason);
// Calls another tool. If that fails, returns NULL and sets `*failure`, where that is not NULL.
witfold_json witfold_call(const char *tool, witfold_json input, witfold_failure *failure);
// Sets the keys of `patch` in the workflow's state. Fails as `witfold_call` does.
bool witfold_merge_state(witfold_json patch, witfold_failure *failure);
void witfold_log(witfold_level level, const char *message);
// `total` is 0 and `message` is NULL where there is none.
void witfold_progress(double done, double total, const char *message);

// ---- Storage ----
// Values that last between calls, private to this plugin and this tenant. A key has 1 to 120 bytes.
// Each function returns NULL or false on failure, and sets `errno`: ENOENT for no such key, EINVAL for a bad one.

witfold_json witfold_storage_get(const char *key);
bool witfold_storage_set(const char *key, witfold_json value);
bool witfold_storage_delete(const char *key);
// An array of the keys, in the order of their bytes.
witfold_json witfold_storage_keys(void);

#endif
