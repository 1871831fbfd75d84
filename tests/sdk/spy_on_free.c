/* With -Wl,--wrap=free, ends a program that frees memory which still holds the word SECRET. */
#define _GNU_SOURCE
#include <malloc.h>
#include <string.h>
#include <unistd.h>

void __real_free(void *memory);

void __wrap_free(void *memory) {
    if (memory && memmem(memory, malloc_usable_size(memory), "SECRET", 6)) _exit(9);
    __real_free(memory);
}

/* The driver's own frees are not wrapped, so keep what it leaves behind out of later blocks. */
__attribute__((constructor)) static void scrub_the_heap(void) { mallopt(M_PERTURB, 1); }
