/* What the parts of the layer, written and generated, ask of each other. One lock guards all that is written down. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "types.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

#define LARGEST_BLOCK (64u << 20)
#define SPARE_COMMANDS 64
#define OUT_OF_MEMORY "the recorder left out a call that was too large for it"

typedef PFN_vkVoidFunction Function;

/* system.c */

void lock(void);
void unlock(void);
void start_process(void);
bool readable(const void *start, size_t size);
bool create_spool(void);
uint8_t *map_spool(uint64_t offset, size_t size);
void unmap_spool(uint8_t *window, size_t size);

/* spool.c: the blocks of docs/spec/recording-format.md */

enum Block { PROCESS = 1, CALLS, SHADER, GAP };

uint64_t append(enum Block kind, const void *data, size_t size); /* Where the data went; 0 if nowhere. */
void patch(uint64_t place, const void *data, size_t size);
void gap(const char *reason);
void forget_spool(void);

/* table.c */

typedef struct {
    uint64_t key, kind; /* A kind of 0 marks a free place. */
    uint64_t number;    /* 0 until it is given one. */
    uint32_t alive;
    uint32_t entry_count;
    VkDescriptorUpdateTemplateEntry *entries;
} Known;

Known *known(uint64_t kind, uint64_t key); /* Valid until the next call. */
void forget_known(void);
uint64_t hash(const void *data, size_t size);

/* encode.c: one call as MessagePack */

enum Role { USED, CREATED, DESTROYED };

extern unsigned doubted; /* Not 0 within a pointer that Vulkan allows to dangle. */

void begin_call(uint32_t device, const char *name);
uint64_t end_call(void); /* Where its pending result went. */
void end_poll(void);
void forget_calls(void);
bool present(const void *pointer, size_t size);
void put(const void *encoded, size_t size);
void put_key(const char *encoded);
void put_map(uint32_t count);
void put_array(uint32_t count);
void put_nil(void);
void put_bool(bool value);
void put_unsigned(uint64_t value);
void put_signed(int64_t value);
void put_real(double value);
void put_address(uint64_t value);
void put_text(const char *text);
void put_enum(const char *name, int64_t value);
void put_bytes(const void *data, size_t size);
void put_pending_result(void);
void settle_result(uint64_t place, VkResult result);

/* objects.c */

enum Descriptors { IMAGE_INFOS, BUFFER_INFOS, BUFFER_VIEWS, ACCELERATION_STRUCTURES, OTHER_DESCRIPTORS };

extern uint32_t current_device;

enum Descriptors list_of(VkDescriptorType type);

void put_handle(uint32_t type, uint64_t handle, enum Role role);
void put_shader(const void *code, size_t size);
void keep_template(uint64_t handle, const VkDescriptorUpdateTemplateCreateInfo *info);
void put_template_data(uint64_t handle, const void *data);
void forget_objects(void);

/* dispatch.c */

typedef struct Chain {
    struct Chain *older;
    void *_Atomic key; /* The loader's table, which an object shares with its children; null when free. */
    uint32_t number;
    void *handle;
    Function (*find)(void *, const char *);
    Function next[COMMANDS + SPARE_COMMANDS];
} Chain;

Chain *chain_of(const void *dispatchable);

/* These two make the chain that the other commands follow. */
extern const PFN_vkCreateInstance first_vkCreateInstance;
extern const PFN_vkCreateDevice first_vkCreateDevice;

/* unknown.c */

Function wrap_unknown(Chain *chain, const char *name, Function next);

/* generated */

typedef struct {
    const char *name;
    Function wrapper; /* Null for a command that is not recorded. */
    bool of_device;
} Command;

extern const Command commands[COMMANDS]; /* Sorted by name. */

const char *name_of_VkResult(int64_t value);
bool is_of_device(uint32_t type);
void put_VkDescriptorImageInfo(const VkDescriptorImageInfo *);
void put_VkDescriptorBufferInfo(const VkDescriptorBufferInfo *);
