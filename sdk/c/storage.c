// Key-value storage over the plugin's private folder. Every SDK keeps it the same way.

#include "witfold.h"
#include "witfold_memory.h"
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "/data/storage"
#define DRAFT FOLDER "/draft"
#define SUFFIX ".json"
// In hexadecimal, such a key still fits a file's name.
#define MAX_KEY_BYTES 120

// Valid until the next use.
static const char *path_of(const char *key) {
    static char path[sizeof FOLDER + 2 * MAX_KEY_BYTES + sizeof SUFFIX];
    if (!key || !*key || strlen(key) > MAX_KEY_BYTES) {
        errno = EINVAL;
        return NULL;
    }
    char *to = stpcpy(path, FOLDER "/");
    for (; *key; key++) to += sprintf(to, "%02x", (unsigned char)*key);
    strcpy(to, SUFFIX);
    return path;
}

witfold_json witfold_storage_get(const char *key) {
    const char *path = path_of(key);
    FILE *file = path ? fopen(path, "r") : NULL;
    if (!file) return NULL;
    char *value = NULL;
    size_t capacity = 0;
    // JSON holds no zero byte, so this reads all of it.
    bool is_read = getdelim(&value, &capacity, 0, file) > 0 && !ferror(file);
    fclose(file);
    return is_read ? value : NULL;
}

bool witfold_storage_set(const char *key, witfold_json value) {
    const char *path = path_of(key);
    if (!path || (mkdir(FOLDER, 0700) != 0 && errno != EEXIST)) return false;
    // A call that is stopped halfway must not leave half a value.
    FILE *draft = fopen(DRAFT, "w");
    if (!draft) return false;
    bool is_written = fputs(value ? value : "null", draft) != EOF;
    return fclose(draft) == 0 && is_written && rename(DRAFT, path) == 0;
}

bool witfold_storage_delete(const char *key) {
    const char *path = path_of(key);
    return path && unlink(path) == 0;
}

static int holds_value(const struct dirent *entry) { return strstr(entry->d_name, SUFFIX) != NULL; }

witfold_json witfold_storage_keys(void) {
    struct dirent **entries;
    int count = scandir(FOLDER, &entries, holds_value, alphasort);
    if (count < 0) return errno == ENOENT ? "[]" : NULL;
    char *keys;
    size_t size;
    FILE *list = open_memstream(&keys, &size);
    if (!list) return NULL;
    fputc('[', list);
    for (int index = 0; index < count; index++) {
        char key[MAX_KEY_BYTES + 1] = {0};
        const char *hex = entries[index]->d_name;
        for (int at = 0; at < MAX_KEY_BYTES && sscanf(hex + 2 * at, "%2hhx", (unsigned char *)key + at) == 1;) at++;
        fprintf(list, "%s%s", index ? "," : "", witfold_quote(key));
    }
    fputc(']', list);
    return fclose(list) == 0 ? keys : NULL;
}
