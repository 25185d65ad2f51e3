/* This process's blocks. A header is stored last and at once, so the spool is valid at every instant, and ends at the
first header of zeros. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "layer.h"

#define WINDOW (1u << 20)
#define GRANULE (1u << 16) /* Mappings start at a multiple of it. */
#define FULL_BLOCK (1u << 15)
#define HEADER 8
#define LAST_WORDS 256 /* Room is always left to say why recording stopped. */

static struct {
    bool stopped;
    uint8_t *window;
    uint64_t start, end; /* of the window, in the file */
    uint64_t used;
    uint8_t *header; /* of the block that takes further calls */
    uint64_t size, count;
} spool;

static uint64_t store(enum Block kind, const void *data, size_t size) {
    if (kind != CALLS || !spool.header || spool.size + size > FULL_BLOCK) {
        spool.header = spool.window + (spool.used - spool.start);
        spool.size = spool.count = 0;
        spool.used += HEADER;
    }
    uint64_t place = spool.used;
    memcpy(spool.window + (place - spool.start), data, size);
    spool.used += size;
    spool.size += size;
    spool.count += kind == CALLS;
    atomic_signal_fence(memory_order_seq_cst);
    typedef uint64_t Unaligned __attribute__((aligned(1)));
    *(volatile Unaligned *)spool.header = spool.size | spool.count << 32 | (uint64_t)kind << 48;
    if (kind != CALLS) spool.header = NULL;
    return place;
}

static void stop(void) {
    static const char reason[] = "the recorder could not write all calls; set TMPDIR to a folder with more room";
    if (spool.window) store(GAP, reason, sizeof reason - 1);
    fprintf(stderr, "syncproof: %s\n", reason);
    spool.stopped = true;
}

static bool make_room(size_t size) {
    bool first = !spool.window;
    uint64_t start = spool.used / GRANULE * GRANULE;
    size_t length = WINDOW + (size + GRANULE - 1) / GRANULE * GRANULE;
    uint8_t *window = first && !create_spool() ? NULL : map_spool(start, length);
    if (!window) return false;
    if (!first) unmap_spool(spool.window, spool.end - spool.start);
    spool.window = window, spool.start = start, spool.end = start + length, spool.header = NULL;
    if (first) store(PROCESS, "", 0);
    return true;
}

uint64_t append(enum Block kind, const void *data, size_t size) {
    if (!spool.stopped && spool.used + HEADER + size + LAST_WORDS > spool.end && !make_room(size)) stop();
    return spool.stopped ? 0 : store(kind, data, size);
}

void patch(uint64_t place, const void *data, size_t size) {
    if (place >= spool.start) {
        memcpy(spool.window + (place - spool.start), data, size);
        return;
    }
    uint8_t *window = map_spool(place / GRANULE * GRANULE, place % GRANULE + size);
    if (!window) return stop();
    memcpy(window + place % GRANULE, data, size);
    unmap_spool(window, place % GRANULE + size);
}

void gap(const char *reason) { append(GAP, reason, strlen(reason)); }

void forget_spool(void) {
    if (spool.window) unmap_spool(spool.window, spool.end - spool.start);
    memset(&spool, 0, sizeof spool);
}
