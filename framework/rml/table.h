/* An intrusive hash table with 64-bit keys. Adding cannot fail: without memory, it gets slower. */
#ifndef FRAMEWORK_RML_TABLE_H
#define FRAMEWORK_RML_TABLE_H

#include <stddef.h>
#include <stdint.h>

#define TABLE_FIRST_BITS 3

struct entry {
    struct entry *next;
    uint64_t key;
};

/* It must not move after table_init. */
struct table {
    struct entry **slots;
    size_t count;
    unsigned bits;
    struct entry *first_slots[1U << TABLE_FIRST_BITS];
};

void table_init(struct table *table);

/* Gives each entry that is left to `release`. */
void table_fini(struct table *table, void (*release)(void *entry));

struct entry *table_find(const struct table *table, uint64_t key);
void table_add(struct table *table, struct entry *entry, uint64_t key);
void table_remove(struct table *table, struct entry *entry);

#endif
