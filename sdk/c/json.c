// Reads JSON that the host has checked, and writes strings.

#include "witfold.h"
#include "witfold_memory.h"

#define SPACE " \t\r\n"

// What follows each backslash, and the character that it stands for.
static const char ESCAPES[] = "\"\\/bfnrt", ESCAPED[] = "\"\\/\b\f\n\r\t";

static const char *skip(const char *at, const char *characters) { return at + strspn(at, characters); }

static bool begins_with(witfold_json value, const char *text) {
    return value && strncmp(skip(value, SPACE), text, strlen(text)) == 0;
}

static const char *end_of_string(const char *at) {
    for (at++; *at && *at != '"'; at++)
        if (*at == '\\' && at[1]) at++;
    return *at ? at + 1 : at;
}

static const char *end_of_value(const char *at) {
    if (*at == '"') return end_of_string(at);
    if (*at != '{' && *at != '[') return at + strcspn(at, ",]}" SPACE);
    int depth = 0;
    do {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? end_of_string(at) : at + 1;
    } while (depth > 0 && *at);
    return at;
}

// Keys and values alike are the parts of a container. Each of these returns NULL past the last.
static const char *part_from(const char *at) {
    at = skip(at, ",:" SPACE);
    return *at && *at != '}' && *at != ']' ? at : NULL;
}

static const char *first_part(witfold_json value, const char *opening) {
    return begins_with(value, opening) ? part_from(skip(value, SPACE) + 1) : NULL;
}

static const char *next_part(const char *at) { return at ? part_from(end_of_value(at)) : NULL; }

static witfold_json copy_part(const char *at) { return at ? witfold_copy(at, end_of_value(at) - at) : NULL; }

witfold_json witfold_get(witfold_json object, const char *key) {
    for (const char *at = first_part(object, "{"); at; at = next_part(next_part(at))) {
        char *name = (char *)witfold_string(at);
        bool is_wanted = name && strcmp(name, key) == 0;
        free(name);
        if (is_wanted) return copy_part(next_part(at));
    }
    return NULL;
}

witfold_json witfold_at(witfold_json array, size_t index) {
    const char *at = first_part(array, "[");
    while (at && index--) at = next_part(at);
    return copy_part(at);
}

// Reads the digits of a `\u` escape.
static unsigned read_code_unit(const char **at) {
    char digits[5] = {0};
    size_t count = strnlen(*at, 4);
    memcpy(digits, *at, count);
    *at += count;
    return strtoul(digits, NULL, 16);
}

static char *write_utf8(char *to, unsigned code) {
    static const unsigned char LEADS[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = LEADS[more] | code >> 6 * more;
    while (more--) *to++ = 0x80 | (code >> 6 * more & 0x3F);
    return to;
}

const char *witfold_string(witfold_json value) {
    if (!begins_with(value, "\"")) return NULL;
    const char *at = skip(value, SPACE), *end = end_of_string(at) - 1;
    char *text = witfold_resize(NULL, end - at + 1), *to = text;
    for (at++; at < end;) {
        if (*at != '\\') {
            *to++ = *at++;
            continue;
        }
        const char *escape = strchr(ESCAPES, at[1]);
        at += 2;
        unsigned code = escape ? (unsigned)ESCAPED[escape - ESCAPES] : read_code_unit(&at);
        if (code >> 10 == 0xD800 >> 10 && strncmp(at, "\\u", 2) == 0) {
            at += 2;
            code = 0x10000 + ((code & 0x3FF) << 10 | (read_code_unit(&at) & 0x3FF));
        }
        to = write_utf8(to, code);
    }
    *to = 0;
    return text;
}

double witfold_number(witfold_json value) { return value ? strtod(value, NULL) : 0; }

bool witfold_is_true(witfold_json value) { return begins_with(value, "true"); }

bool witfold_is_null(witfold_json value) { return !value || begins_with(value, "null"); }

witfold_json witfold_quote(const char *text) {
    if (!text) return "null";
    char *quoted = witfold_resize(NULL, strlen(text) * strlen("\\u0000") + 3), *to = quoted;
    *to++ = '"';
    for (; *text; text++) {
        const char *escaped = *text == '/' ? NULL : strchr(ESCAPED, *text);
        if (escaped) {
            *to++ = '\\';
            *to++ = ESCAPES[escaped - ESCAPED];
        } else if ((unsigned char)*text < ' ') {
            to += sprintf(to, "\\u%04x", *text);
        } else {
            *to++ = *text;
        }
    }
    strcpy(to, "\"");
    return witfold_resize(quoted, to - quoted + 2);
}

const char *witfold_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = witfold_format_list(format, arguments);
    va_end(arguments);
    return text;
}
