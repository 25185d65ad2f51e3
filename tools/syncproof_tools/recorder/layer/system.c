/* All that differs between Linux and Windows.

The spool is mapped, so whatever was stored in it outlives a crash or a kill. No descriptor is kept open: a program may
close descriptors that it does not know, and ours would then name one of its own files. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>

#include "layer.h"

#ifdef _WIN32
#include <windows.h>

static SRWLOCK mutex = SRWLOCK_INIT;
static wchar_t path[4096];

void lock(void) { AcquireSRWLockExclusive(&mutex); }
void unlock(void) { ReleaseSRWLockExclusive(&mutex); }

void start_process(void) {
    HMODULE self; /* Stay loaded from one instance to the next. */
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, path, &self);
}

static bool page_is_readable(uintptr_t page) {
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery((void *)page, &region, sizeof region) && region.State == MEM_COMMIT &&
           !(region.Protect & (PAGE_NOACCESS | PAGE_GUARD));
}

static HANDLE open_spool(DWORD disposition) {
    DWORD shared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    return CreateFileW(path, GENERIC_READ | GENERIC_WRITE, shared, NULL, disposition, FILE_ATTRIBUTE_NORMAL, NULL);
}

bool create_spool(void) {
    DWORD length = GetEnvironmentVariableW(L"" SPOOL_VARIABLE, path, 4000);
    if (!length || length >= 4000) return false;
    char name[64];
    snprintf(name, sizeof name, "\\%020llu-%lu", GetTickCount64(), GetCurrentProcessId());
    MultiByteToWideChar(CP_UTF8, 0, name, -1, path + length, sizeof name);
    HANDLE file = open_spool(CREATE_NEW);
    return file != INVALID_HANDLE_VALUE && CloseHandle(file);
}

uint8_t *map_spool(uint64_t offset, size_t size) {
    HANDLE file = open_spool(OPEN_EXISTING);
    if (file == INVALID_HANDLE_VALUE) return NULL;
    uint64_t end = offset + size;
    HANDLE mapping = CreateFileMappingW(file, NULL, PAGE_READWRITE, end >> 32, (DWORD)end, NULL);
    CloseHandle(file);
    if (!mapping) return NULL;
    uint8_t *window = MapViewOfFile(mapping, FILE_MAP_WRITE, offset >> 32, (DWORD)offset, size);
    CloseHandle(mapping);
    return window;
}

void unmap_spool(uint8_t *window, size_t size) {
    (void)size;
    UnmapViewOfFile(window);
}

#else
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static char path[4096];

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

static void after_fork(void) {
    forget_spool();
    forget_calls();
    forget_objects();
    unlock();
}

static void watch_for_forks(void) { pthread_atfork(lock, unlock, after_fork); }

void start_process(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
}

/* The kernel reads the new signal mask before it refuses the operation, so this changes nothing. */
static bool page_is_readable(uintptr_t page) {
    int before = errno;
    bool is_readable = page && !(syscall(SYS_rt_sigprocmask, ~0, page, NULL, 8) < 0 && errno == EFAULT);
    errno = before;
    return is_readable;
}

bool create_spool(void) {
    const char *folder = getenv(SPOOL_VARIABLE);
    if (!folder) return false;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(path, sizeof path, "%s/%011ld%09ld-%d", folder, (long)now.tv_sec, now.tv_nsec, getpid());
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return file >= 0 && !close(file);
}

uint8_t *map_spool(uint64_t offset, size_t size) {
    int file = open(path, O_RDWR | O_CLOEXEC), error;
    if (file < 0) return NULL;
    do error = posix_fallocate(file, offset, size); /* or a full disk would kill the program at a store */
    while (error == EINTR);
    flock(file, LOCK_SH | LOCK_NB); /* The mapping keeps it, which tells `record` that this process still runs. */
    void *window = error ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    close(file);
    return window == MAP_FAILED ? NULL : window;
}

void unmap_spool(uint8_t *window, size_t size) { munmap(window, size); }
#endif

bool readable(const void *start, size_t size) {
    uintptr_t first = (uintptr_t)start;
    if (size > LARGEST_BLOCK || first + size < first) return false;
    for (uintptr_t page = first & ~(uintptr_t)4095; page < first + size; page += 4096)
        if (!page_is_readable(page)) return false;
    return true;
}
