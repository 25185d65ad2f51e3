/* Handles, shaders and templates. Each object gets a number of its own, since drivers repeat a handle from one type or
device to the next, and after destruction. */
#include <stdlib.h>
#include <string.h>

#include "layer.h"

#define SHADER_REFERENCE "\xd6\x01" /* four bytes of extension type 1 */
#define SHADERS (1ull << 63)

uint32_t current_device;

static uint64_t objects, shaders;

static Known *object(uint32_t type, uint64_t handle) {
    return known((uint64_t)(is_of_device(type) ? current_device : 0) << 32 | (type + 1), handle);
}

void put_handle(uint32_t type, uint64_t handle, enum Role role) {
    if (!handle) return put_unsigned(0);
    Known *it = object(type, handle);
    /* A driver may also give equal objects one handle, which then lives until the last is destroyed. */
    bool counted = is_of_device(type) && type != VK_OBJECT_TYPE_DESCRIPTOR_SET;
    if (!it->number || (role == CREATED && !it->alive)) it->number = ++objects;
    if (role == CREATED && counted) it->alive++;
    if (role == DESTROYED && it->alive && --it->alive) return put_unsigned(0);
    if (role == DESTROYED) free(it->entries), it->entries = NULL, it->entry_count = 0;
    put_unsigned(it->number);
}

void put_shader(const void *code, size_t size) {
    if (!present(code, size) || size > LARGEST_BLOCK) return put_nil();
    Known *it = known(SHADERS | size, hash(code, size));
    if (!it->number) {
        it->number = ++shaders;
        append(SHADER, code, size);
    }
    uint32_t ordinal = __builtin_bswap32(it->number - 1);
    put_key(SHADER_REFERENCE);
    put(&ordinal, 4);
}

void keep_template(uint64_t handle, const VkDescriptorUpdateTemplateCreateInfo *info) {
    Known *it = object(VK_OBJECT_TYPE_DESCRIPTOR_UPDATE_TEMPLATE, handle);
    size_t size = info->descriptorUpdateEntryCount * sizeof *it->entries;
    free(it->entries);
    it->entry_count = size && (it->entries = malloc(size)) ? info->descriptorUpdateEntryCount : 0;
    if (it->entry_count) memcpy(it->entries, info->pDescriptorUpdateEntries, size);
    else it->entries = NULL;
}

static void put_descriptor(enum Descriptors list, const void *at) {
    if (list == IMAGE_INFOS) put_VkDescriptorImageInfo(at);
    else if (list == BUFFER_INFOS) put_VkDescriptorBufferInfo(at);
    else if (list == BUFFER_VIEWS) put_handle(VK_OBJECT_TYPE_BUFFER_VIEW, *(const uint64_t *)at, USED);
    else put_handle(VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR, *(const uint64_t *)at, USED);
}

enum Descriptors list_of(VkDescriptorType type) {
    switch (type) {
    case VK_DESCRIPTOR_TYPE_SAMPLER:
    case VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER:
    case VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE:
    case VK_DESCRIPTOR_TYPE_STORAGE_IMAGE:
    case VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT:
    case VK_DESCRIPTOR_TYPE_SAMPLE_WEIGHT_IMAGE_QCOM:
    case VK_DESCRIPTOR_TYPE_BLOCK_MATCH_IMAGE_QCOM: return IMAGE_INFOS;
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC: return BUFFER_INFOS;
    case VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER: return BUFFER_VIEWS;
    case VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR: return ACCELERATION_STRUCTURES;
    default: return OTHER_DESCRIPTORS;
    }
}

void put_template_data(uint64_t handle, const void *data) {
    static const char *const keys[] = {
        "\xaa" "imageInfos", "\xab" "bufferInfos", "\xab" "bufferViews", "\xb0" "accelStructViews"};
    const Known it = *object(VK_OBJECT_TYPE_DESCRIPTOR_UPDATE_TEMPLATE, handle);
    if (!data) return put_nil();
    put_map(OTHER_DESCRIPTORS);
    for (enum Descriptors list = 0; list < OTHER_DESCRIPTORS; list++) {
        uint32_t count = 0;
        for (uint32_t n = 0; n < it.entry_count; n++)
            if (list_of(it.entries[n].descriptorType) == list) count += it.entries[n].descriptorCount;
        put_key(keys[list]);
        put_array(count);
        for (const VkDescriptorUpdateTemplateEntry *entry = it.entries; entry != it.entries + it.entry_count; entry++)
            for (uint32_t n = 0; list_of(entry->descriptorType) == list && n < entry->descriptorCount; n++)
                put_descriptor(list, (const char *)data + entry->offset + n * entry->stride);
    }
}

void forget_objects(void) {
    forget_known();
    objects = shaders = 0;
}
