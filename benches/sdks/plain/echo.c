// The canonical ABI by hand: a string is its address and its length.

#include <stdlib.h>

__attribute__((export_name("cabi_realloc"))) void *resize(void *block, size_t old, size_t align, size_t size) {
    return realloc(block, size);
}

__attribute__((export_name("echo"))) size_t *echo(size_t address, size_t length) {
    static size_t text[2];
    text[0] = address;
    text[1] = length;
    return text;
}
