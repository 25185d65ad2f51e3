/* The layer's side of its interface with the loader: where each instance's and device's calls go next. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "layer.h"

typedef Function (*Find)(void *, const char *);

/* What the loader adds to the create info of an instance or a device. Only a device's link has `find_in_device`. */
typedef struct Link {
    struct Link *next;
    Find find_in_instance, find_in_device;
} Link;

typedef struct LoaderInfo {
    VkStructureType type;
    struct LoaderInfo *next;
    int32_t function; /* 0 for the links */
    Link *link;
} LoaderInfo;

typedef struct {
    int32_t type;
    void *next;
    uint32_t version;
    Find find_in_instance, find_in_device, find_in_physical_device;
} Negotiation;

static Chain *_Atomic newest; /* Read without the lock, so a chain is reused and never freed. */
static uint32_t chains_made;

static Chain *chain_with(const void *key) {
    Chain *chain = newest;
    while (chain && chain->key != key) chain = chain->older;
    return chain;
}

Chain *chain_of(const void *dispatchable) { return chain_with(*(void *const *)dispatchable); }

/* Free, but not to be taken by another thread. */
static Chain *reserve_chain(void) {
    lock();
    Chain *chain = chain_with(NULL);
    if (!chain && (chain = calloc(1, sizeof *chain))) chain->older = newest, newest = chain;
    if (chain) chain->key = chain, chain->number = ++chains_made;
    unlock();
    return chain;
}

static Link *take_link(const void *create_info, VkStructureType type) {
    LoaderInfo *info = (LoaderInfo *)create_info;
    while (info->type != type || info->function) info = info->next;
    Link *link = info->link;
    info->link = link->next;
    return link;
}

static VkResult create_instance(const VkInstanceCreateInfo *info, const void *allocator, VkInstance *made) {
    Find find = take_link(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)->find_in_instance;
    Chain *chain = reserve_chain();
    if (!chain) return VK_ERROR_OUT_OF_HOST_MEMORY;
    VkResult result = ((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(info, allocator, made);
    /* Not the commands of devices: the loader has only so many places for those that it is asked for here. */
    for (size_t n = 0; result == VK_SUCCESS && n < COMMANDS; n++)
        chain->next[n] = commands[n].wrapper && !commands[n].of_device ? find(*made, commands[n].name) : NULL;
    chain->find = find, chain->handle = result == VK_SUCCESS ? *made : NULL;
    chain->key = result == VK_SUCCESS ? *(void **)*made : NULL;
    return result;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info, const void *allocator,
                              VkDevice *made) {
    Link link = *take_link(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    Chain *instance = chain_of(physical), *chain = reserve_chain();
    if (!chain) return VK_ERROR_OUT_OF_HOST_MEMORY;
    Function create = link.find_in_instance(instance->handle, "vkCreateDevice");
    VkResult result = ((PFN_vkCreateDevice)create)(physical, info, allocator, made);
    for (size_t n = 0; result == VK_SUCCESS && n < COMMANDS; n++) {
        if (!commands[n].of_device || !commands[n].wrapper) continue;
        chain->next[n] = link.find_in_device(*made, commands[n].name);
        if (!chain->next[n] && strstr(commands[n].name, "DebugUtils")) /* an extension of the instance */
            chain->next[n] = link.find_in_instance(instance->handle, commands[n].name);
    }
    chain->find = link.find_in_device;
    chain->key = result == VK_SUCCESS ? *(void **)*made : NULL;
    return result;
}

const PFN_vkCreateInstance first_vkCreateInstance = create_instance;
const PFN_vkCreateDevice first_vkCreateDevice = create_device;

static int by_name(const void *name, const void *command) { return strcmp(name, ((const Command *)command)->name); }

static const Command *command_named(const char *name) {
    return bsearch(name, commands, COMMANDS, sizeof *commands, by_name);
}

static Function find_in_device(void *device, const char *name) {
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (Function)find_in_device;
    Chain *chain = chain_of(device);
    Function next = chain->find(device, name);
    const Command *command = command_named(name);
    if (!next || !command) return next ? wrap_unknown(chain, name, next) : NULL;
    return command->wrapper && command->of_device ? command->wrapper : next;
}

static Function find_in_instance(void *instance, const char *name) {
    if (!strcmp(name, "vkGetInstanceProcAddr")) return (Function)find_in_instance;
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (Function)find_in_device;
    const Command *command = command_named(name);
    if (!strcmp(name, "vkCreateInstance") || !strcmp(name, "vkCreateDevice")) return command->wrapper;
    Chain *chain = instance ? chain_of(instance) : NULL;
    Function next = chain ? chain->find(instance, name) : NULL;
    return next && command && command->wrapper ? command->wrapper : next;
}

EXPORT VkResult vkNegotiateLoaderLayerInterfaceVersion(Negotiation *offer) {
    if (offer->version < 2) return VK_ERROR_INITIALIZATION_FAILED;
    start_process();
    *offer = (Negotiation){offer->type, offer->next, 2, find_in_instance, find_in_device, NULL};
    return VK_SUCCESS;
}
