/* How C and C++ code holds device memory of falx. Rust supplies the table: see `falx::cuda::MemInfoTable`. */
#ifndef FALX_H
#define FALX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A counted reference to one allocation. */
typedef struct FalxMemInfo FalxMemInfo;

/*
 * Any thread may call these, but not from inside `Queue::native`, which holds the queue's lock.
 * `table` is the table that the function was found in, and `memory` has a reference left.
 * Use the memory on the stream of the table's queue.
 */
typedef struct FalxMemInfoTable {
    /* 1. A later version only adds functions at the end. */
    uint32_t version;

    /* Memory of unspecified contents, with one reference, or NULL. */
    FalxMemInfo *(*allocate)(const struct FalxMemInfoTable *table, size_t bytes);

    /*
     * Takes over `bytes` of device memory at `data`, and gives one reference. After the memory's last use
     * `finalizer`, unless it is NULL, is called once with `context`, on any thread.
     * If the result is NULL, the memory is still the caller's.
     */
    FalxMemInfo *(*adopt)(const struct FalxMemInfoTable *table, void *data, size_t bytes,
                          void (*finalizer)(void *context), void *context);

    /* Adds a reference. */
    void (*acquire)(FalxMemInfo *memory);

    /* Drops a reference. Work that is already on the stream may go on using the memory. */
    void (*release)(FalxMemInfo *memory);

    /* The device pointer. */
    void *(*data)(FalxMemInfo *memory);

    /* The size in bytes. */
    size_t (*size)(FalxMemInfo *memory);
} FalxMemInfoTable;

#ifdef __cplusplus
}
#endif

#endif
