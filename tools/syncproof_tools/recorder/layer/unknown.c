/* Commands that are newer than the registry from which the layer was made. None may go unseen. */
#include <stdio.h>
#include <string.h>

#include "layer.h"

#define LONGEST_NAME 128

static void report(const char *name) {
    char reason[LONGEST_NAME + 100];
    snprintf(reason, sizeof reason, "%.*s is newer than the recorder; upgrade syncproof", LONGEST_NAME, name);
    gap(reason);
}

#ifdef _WIN32 /* Its calling convention cannot pass on arguments of unknown types. */
static Function spare_for(Chain *chain, const char *name, Function next) { return (void)chain, (void)name, (void)next, NULL; }
#else

static struct {
    char encoded[2 + LONGEST_NAME];
    bool reported;
} spares[SPARE_COMMANDS];

static Function write_down(size_t spare, void *first) {
    Chain *chain = chain_of(first);
    const char *name = spares[spare].encoded + 2;
    if (strncmp(name, "vkCmd", 5)) {
        lock();
        if (!spares[spare].reported) report(name);
        spares[spare].reported = true;
        unlock();
    } else {
        begin_call(chain->number, spares[spare].encoded);
        put_nil();
        put_map(1);
        put_key("\xad" "commandBuffer");
        put_handle(VK_OBJECT_TYPE_COMMAND_BUFFER, (uintptr_t)first, USED);
        end_call();
    }
    return chain->next[COMMANDS + spare];
}

/* Every register that can hold an argument, and more stack than any command has used, is passed on as it came. */
#define EIGHT(type, x) type x##0, type x##1, type x##2, type x##3, type x##4, type x##5, type x##6, type x##7
#define ARGUMENTS(word, real) EIGHT(word, a), EIGHT(word, b), EIGHT(word, c), EIGHT(real, f)
#define DEFINE(n) \
    static void *spare_##n(ARGUMENTS(void *, double)) { return ((typeof(spare_##n) *)write_down(n, a0))(ARGUMENTS(, )); }
#define NAME(n) (Function) spare_##n,
#define EACH_OF(do, x) do(x##0) do(x##1) do(x##2) do(x##3) do(x##4) do(x##5) do(x##6) do(x##7)
#define EACH(do) /* in octal */ \
    EACH_OF(do, 00) EACH_OF(do, 01) EACH_OF(do, 02) EACH_OF(do, 03) EACH_OF(do, 04) EACH_OF(do, 05) EACH_OF(do, 06) EACH_OF(do, 07)

EACH(DEFINE)

static Function spare_for(Chain *chain, const char *name, Function next) {
    static const Function wrappers[SPARE_COMMANDS] = {EACH(NAME)};
    for (size_t n = 0; n < SPARE_COMMANDS && strlen(name) < LONGEST_NAME; n++) {
        char *encoded = spares[n].encoded;
        if (!*encoded) snprintf(encoded, sizeof spares[n].encoded, "\xd9%c%s", (int)strlen(name), name);
        if (!strcmp(encoded + 2, name)) return chain->next[COMMANDS + n] = next, wrappers[n];
    }
    return NULL;
}
#endif

Function wrap_unknown(Chain *chain, const char *name, Function next) {
    if (!strncmp(name, "vkGet", 5) || !strncmp(name, "vk_", 3)) return next;
    lock();
    Function wrapper = spare_for(chain, name, next);
    if (!wrapper) report(name);
    unlock();
    return wrapper ? wrapper : next;
}
