// LLVM knows malloc and free by name, even on a GPU.
__attribute__((noinline)) global int *malloc(global int *pool, int at) { pool[at] += 1; return pool + at; }
__attribute__((noinline)) void free(global int *cell) { *cell += 100; }
// The builtin of this name reads no memory and writes none.
__attribute__((overloadable, noinline)) ulong upsample(uint address_high, uint address_low) {
    return ++*(global int *)((ulong)address_high << 32 | address_low);
}

kernel void k(global int *out) {
    int g = get_global_id(0);
    global int *cell = malloc(out, g);
    *cell += g;
    free(cell);
    upsample((uint)((ulong)cell >> 32), (uint)(ulong)cell);
    upsample((uint)((ulong)cell >> 32), (uint)(ulong)cell);
}
