/* What is known of each handle and shader: a hash table with open addressing, which only grows. */
#include <stdlib.h>
#include <string.h>

#include "layer.h"

static Known *table;
static size_t capacity, count;

static uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t x = (a * 0x9e3779b97f4a7c15u) ^ b;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93u;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93u;
    return x ^ x >> 32;
}

uint64_t hash(const void *data, size_t size) {
    uint64_t sum = size;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, size - at < 8 ? size - at : 8);
        sum = mix(sum, word);
    }
    return sum;
}

static Known *place_of(uint64_t kind, uint64_t key) {
    for (size_t at = mix(kind, key);; at++) {
        Known *place = &table[at & (capacity - 1)];
        if (!place->kind || (place->kind == kind && place->key == key)) return place;
    }
}

static bool grow(void) {
    Known *old = table, *larger = calloc(capacity ? 2 * capacity : 1024, sizeof *table);
    size_t old_capacity = capacity;
    if (!larger) return false;
    table = larger, capacity = capacity ? 2 * capacity : 1024;
    for (size_t at = 0; at < old_capacity; at++)
        if (old[at].kind) *place_of(old[at].kind, old[at].key) = old[at];
    free(old);
    return true;
}

Known *known(uint64_t kind, uint64_t key) {
    if (2 * count >= capacity && !grow()) {
        static Known nothing;
        gap(OUT_OF_MEMORY);
        return memset(&nothing, 0, sizeof nothing);
    }
    Known *place = place_of(kind, key);
    if (!place->kind) *place = (Known){.key = key, .kind = kind}, count++;
    return place;
}

void forget_known(void) {
    free(table);
    table = NULL, capacity = count = 0;
}
