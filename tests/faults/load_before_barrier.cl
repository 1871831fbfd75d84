// What was read before a barrier keeps its value after it.
typedef union { int whole; short2 halves; } Word;

kernel void k(global int *out) {
    int g = get_global_id(0);
    Word before = {out[g]};
    out[g] = 1000;
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[g] = before.whole + g;
}
