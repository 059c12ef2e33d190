#include "trace/stack_tree.h"

#include "containers/address_map.h"
#include "os/units.h"

#include <utlist.h>

/* Enough for 100,000 stacks of 128 frames that share nothing, and have a frame pointer in each. */
#define MOST_BYTES (512 * MIB)

/* A node's share of the maps and branches, at the most. */
enum { NODE_OVERHEAD = 400 };

/* The children of a node whose first slots have the same word. */
struct branch {
    struct branch *next;
    struct node *owner;
    const uintptr_t *word;
    struct address_map children; /* pointers, by the word's value */
};

struct node {
    struct node *next;   /* in `nodes` */
    struct branch *from; /* NULL for a root */
    struct branch *branches;
    const struct stack *stack; /* if a list ends here */
    unsigned count;
    struct slot slots[];
};

static struct address_map roots; /* pointers, by depth */
static struct node *nodes;
static size_t bytes_used;

static struct node *node_at(const struct address_map *map, uintptr_t key)
{
    struct node **node = address_map_find(map, key);
    return node ? *node : NULL;
}

UNSANITIZED static bool matches(const struct node *node, const uintptr_t *end)
{
    const struct slot *last = &node->slots[node->count - 1];
    if (last->word >= end)
        return false;
    for (const struct slot *slot = node->slots; slot <= last; slot++)
        if (*slot->word != slot->value)
            return false;
    return true;
}

/* It backtracks without recursion, since the thread's stack may be small. */
UNSANITIZED const struct stack *stack_tree_find(const uintptr_t *depth, const uintptr_t *end)
{
    const struct node *root = node_at(&roots, (uintptr_t)depth);
    const struct branch *branch = root ? root->branches : NULL;
    while (branch) {
        const struct node *node =
            branch->word < end ? node_at(&branch->children, *branch->word) : NULL;
        if (node && matches(node, end)) {
            if (node->stack)
                return node->stack;
            if (node->branches) {
                branch = node->branches;
                continue;
            }
        }
        while (!branch->next && branch->owner->from)
            branch = branch->owner->from;
        branch = branch->next;
    }
    return NULL;
}

static struct node *new_node(const struct slot *slots, unsigned count)
{
    struct node *node = malloc(sizeof *node + count * sizeof *slots);
    if (!node)
        return NULL;
    *node = (struct node){.count = count};
    memcpy(node->slots, slots, count * sizeof *slots);
    LL_PREPEND(nodes, node);
    bytes_used += NODE_OVERHEAD + count * sizeof *slots;
    return node;
}

static struct branch *branch_at(const struct node *node, const uintptr_t *word)
{
    struct branch *branch;
    LL_SEARCH_SCALAR(node->branches, branch, word, word);
    return branch;
}

/* Makes `child` the one that follows `parent` with this slot. */
static bool attach(struct node *parent, struct slot slot, struct node *child)
{
    struct branch *branch = branch_at(parent, slot.word);
    if (!branch) {
        branch = malloc(sizeof *branch);
        if (!branch)
            return false;
        *branch = (struct branch){.owner = parent, .word = slot.word};
        LL_APPEND(parent->branches, branch);
    }
    struct node **place = address_map_add(&branch->children, slot.value, sizeof(void *));
    if (place) {
        *place = child;
        child->from = branch;
    }
    return place;
}

/* Returns a new parent for the node, which takes over its first `count` slots. */
static struct node *split(struct node *node, unsigned count)
{
    struct branch *from = node->from;
    struct node *parent = new_node(node->slots, count);
    if (!parent || !attach(parent, node->slots[count], node))
        return NULL;
    parent->from = from;
    *(struct node **)address_map_find(&from->children, parent->slots[0].value) = parent;
    node->count -= count;
    memmove(node->slots, node->slots + count, node->count * sizeof *node->slots);
    return parent;
}

/* The child of `parent` that has as many of the slots as any list shares, or else all of them. */
static struct node *step(struct node *parent, const struct slot *slots, unsigned count)
{
    const struct branch *branch = branch_at(parent, slots->word);
    struct node *child = branch ? node_at(&branch->children, slots->value) : NULL;
    if (!child) {
        child = new_node(slots, count);
        return child && attach(parent, *slots, child) ? child : NULL;
    }
    unsigned shared = 1;
    while (shared < smaller(count, child->count) &&
           memcmp(&slots[shared], &child->slots[shared], sizeof *slots) == 0)
        shared++;
    return shared < child->count ? split(child, shared) : child;
}

void stack_tree_add(const uintptr_t *depth, const struct slot *slots, unsigned count,
                    const struct stack *stack)
{
    /* Much of it may be of threads that have ended, or of a phase that is over. */
    if (bytes_used > MOST_BYTES)
        stack_tree_clear();
    struct node **root = address_map_add(&roots, (uintptr_t)depth, sizeof(void *));
    if (root && !*root)
        *root = new_node(slots, 0);
    struct node *node = root ? *root : NULL;
    for (unsigned done = 0; node && done < count; done += node ? node->count : 0)
        node = step(node, slots + done, count - done);
    if (node)
        node->stack = stack;
}

void stack_tree_clear(void)
{
    while (nodes) {
        struct node *node = nodes;
        nodes = node->next;
        while (node->branches) {
            struct branch *branch = node->branches;
            node->branches = branch->next;
            address_map_clear(&branch->children);
            free(branch);
        }
        free(node);
    }
    address_map_clear(&roots);
    bytes_used = 0;
}
