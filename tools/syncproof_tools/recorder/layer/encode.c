/* A call as MessagePack: [index, name, thread, result, arguments]. The lock is held from its beginning to its end. */
#include <stdlib.h>
#include <string.h>

#include "layer.h"

#define PENDING_RESULT 2 /* the extension type */
#define RESULT_ROOM 64
#define POLLS 32

unsigned doubted;

static uint8_t *text;
static size_t used, capacity, after_index, result_at;
static bool too_large;
static uint64_t calls, threads;
static _Thread_local uint64_t thread;
static uint64_t polls[POLLS]; /* Those written since the last other call. */
static size_t poll_count;

static bool grow(size_t size) {
    uint8_t *larger = size <= LARGEST_BLOCK - used ? realloc(text, 2 * (used + size)) : NULL;
    if (larger) text = larger, capacity = 2 * (used + size) < LARGEST_BLOCK ? 2 * (used + size) : LARGEST_BLOCK;
    too_large |= !larger;
    return larger;
}

void put(const void *data, size_t size) {
    if (size > capacity - used && !grow(size)) return;
    memcpy(text + used, data, size);
    used += size;
}

static inline void put_tagged(uint8_t tag, uint64_t value, size_t size) {
    uint8_t bytes[9] = {tag};
    value = size ? __builtin_bswap64(value << (64 - 8 * size)) : 0;
    memcpy(bytes + 1, &value, 8);
    put(bytes, 1 + size);
}

void put_key(const char *encoded) { put(encoded, strlen(encoded)); }
void put_nil(void) { put_tagged(0xc0, 0, 0); }
void put_bool(bool value) { put_tagged(0xc2 + value, 0, 0); }
void put_map(uint32_t count) { count < 16 ? put_tagged(0x80 + count, 0, 0) : put_tagged(0xde, count, 2); }
void put_array(uint32_t count) { count < 16 ? put_tagged(0x90 + count, 0, 0) : put_tagged(0xdd, count, 4); }
void put_signed(int64_t value) { value < 0 ? put_tagged(0xd3, value, 8) : put_unsigned(value); }
void put_enum(const char *name, int64_t value) { name ? put_key(name) : put_signed(value); }

void put_unsigned(uint64_t value) {
    if (value < 128) put_tagged(value, 0, 0);
    else if (value <= UINT16_MAX) put_tagged(0xcd, value, 2);
    else if (value <= UINT32_MAX) put_tagged(0xce, value, 4);
    else put_tagged(0xcf, value, 8);
}

void put_real(double value) {
    uint64_t bits;
    memcpy(&bits, &value, 8);
    put_tagged(0xcb, bits, 8);
}

void put_address(uint64_t value) {
    char digits[18], *first = digits + sizeof digits;
    do *--first = "0123456789abcdef"[value & 15];
    while (value >>= 4);
    *--first = 'x', *--first = '0';
    put_tagged(0xa0 + (digits + sizeof digits - first), 0, 0);
    put(first, digits + sizeof digits - first);
}

void put_bytes(const void *data, size_t size) {
    if (!present(data, size)) return put_nil();
    put_tagged(0xc6, size, 4);
    put(data, size);
}

/* The length of the UTF-8 character at `at`; 0 if there is none. */
static size_t character(const uint8_t *at) {
    if (*at < 0x80) return 1;
    size_t length = *at < 0xc2 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : *at < 0xf5 ? 4 : 0;
    uint8_t least = *at == 0xe0 ? 0xa0 : *at == 0xf0 ? 0x90 : 0x80, most = *at == 0xed ? 0x9f : *at == 0xf4 ? 0x8f : 0xbf;
    for (size_t n = 1; n < length; n++, least = 0x80, most = 0xbf)
        if (at[n] < least || at[n] > most) return 0;
    return length;
}

void put_text(const char *string) {
    if (!present(string, 1)) return put_nil();
    size_t size = strlen(string);
    put_tagged(0xdb, size, 4);
    put(string, size);
    for (size_t at = 0, length; at < size && !too_large; at += length ? length : 1)
        if (!(length = character((const uint8_t *)string + at))) text[used - size + at] = '?';
}

bool present(const void *pointer, size_t size) { return pointer && (!doubted || readable(pointer, size)); }

void begin_call(uint32_t device, const char *name) {
    lock();
    current_device = device, used = 0, too_large = false;
    put_array(5);
    put_unsigned(calls);
    after_index = used;
    put_key(name);
    put_unsigned(thread ? thread : (thread = ++threads));
}

static uint64_t write_call(void) {
    if (too_large) return gap(OUT_OF_MEMORY), 0;
    calls++;
    return append(CALLS, text, used);
}

uint64_t end_call(void) {
    uint64_t place = write_call();
    place += place ? result_at : 0;
    poll_count = 0;
    unlock();
    return place;
}

/* A thread that asks again and gets the same answer has learnt nothing. */
void end_poll(void) {
    uint64_t sum = too_large ? 0 : hash(text + after_index, used - after_index);
    size_t at = 0;
    while (at < poll_count && at < POLLS && polls[at] != sum) at++;
    if (at == poll_count || at == POLLS) {
        polls[poll_count++ % POLLS] = sum;
        write_call();
    }
    unlock();
}

/* A call that lets another thread go on must be in the file before that thread's calls, so before its result is known. */
void put_pending_result(void) {
    static const char success[RESULT_ROOM] = "VK_SUCCESS";
    put_tagged(0xc7, RESULT_ROOM << 8 | PENDING_RESULT, 2);
    result_at = used;
    put(success, RESULT_ROOM);
}

void settle_result(uint64_t place, VkResult result) {
    if (result == VK_SUCCESS || !place) return;
    const char *encoded = name_of_VkResult(result);
    char name[RESULT_ROOM] = {0};
    strncpy(name, encoded ? strchr(encoded, 'V') : "VK_ERROR_UNKNOWN", RESULT_ROOM - 1);
    lock();
    patch(place, name, RESULT_ROOM);
    unlock();
}

void forget_calls(void) { calls = threads = thread = poll_count = 0; }
