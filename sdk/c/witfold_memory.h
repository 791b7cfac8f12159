// Allocation for the SDK's own files.
#ifndef WITFOLD_MEMORY_H
#define WITFOLD_MEMORY_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Address 0 is writable in WebAssembly, so a refused allocation must not go on. The host names the cause.
static inline void *witfold_resize(void *block, size_t size) {
    void *resized = realloc(block, size ? size : 1);
    if (!resized) abort();
    return resized;
}

// With a zero byte after it.
static inline char *witfold_copy(const void *bytes, size_t size) {
    char *copy = memcpy(witfold_resize(NULL, size + 1), bytes, size);
    copy[size] = 0;
    return copy;
}

static inline char *witfold_format_list(const char *format, va_list arguments) {
    char *text;
    if (vasprintf(&text, format, arguments) < 0) abort();
    return text;
}

#endif
