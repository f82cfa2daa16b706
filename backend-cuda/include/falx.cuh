// What falx offers CUDA C++ that is linked into a Rust kernel. `#include <falx.cuh>` finds this with no include path.
#ifndef FALX_CUH
#define FALX_CUH

// The start of a launch's heap. Both fields count units of 16 bytes.
struct FalxHeap {
    unsigned int used;
    unsigned int capacity;
    unsigned int reserved[2];
};

// Takes memory from the heap, aligned to 16 bytes, or gives null if there is no room. It is released with the launch.
static __device__ inline void* falx_alloc(FalxHeap* heap, unsigned long long bytes) {
    const volatile FalxHeap* shared = heap;
    const unsigned long long units = bytes / 16 + (bytes % 16 != 0);
    for (unsigned int start = shared->used; start + units <= shared->capacity;) {
        const unsigned int found = atomicCAS(&heap->used, start, (unsigned int)(start + units));
        if (found == start) {
            return heap + 1 + start;
        }
        start = found;
    }
    return nullptr;
}

#endif
