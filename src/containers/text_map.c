#include "containers/text_map.h"

#define HASH_NONFATAL_OOM 1

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct text_node {
    UT_hash_handle hh;
    struct text_entry entry;
    char text[];
};

struct text_entry *text_map_add(struct text_map *map, const char *text, unsigned limit)
{
    unsigned length = (unsigned)strnlen(text, limit);
    struct text_node *node;
    HASH_FIND(hh, map->nodes, text, length, node);
    if (node)
        return &node->entry;
    node = calloc(1, sizeof *node + length + 1);
    if (!node)
        return NULL;
    node->entry.text = memcpy(node->text, text, length);
    HASH_ADD_KEYPTR(hh, map->nodes, node->text, length, node);
    /* This is how uthash says that it had no memory for its table. */
    if (!node->hh.tbl) {
        free(node);
        return NULL;
    }
    return &node->entry;
}
