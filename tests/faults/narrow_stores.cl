// The low bits of a float and of a double, in each width and by each way to memory.
__attribute__((noinline)) int passed(uchar byte, ushort half_word) { return byte + half_word; }

kernel void k(global int *out) {
    local ushort words[16];
    local uchar2 pairs[16];
    int g = get_global_id(0), item = get_local_id(0);
    float single = (g + out[g]) * 3.0f + 12582912.0f;
    double twice = (g + out[g]) * 5.0 + 6755399441055744.0;
    words[item] = as_int(single);
    pairs[item] = (uchar2)(as_int(single), as_long(twice));
    barrier(CLK_LOCAL_MEM_FENCE);
    out[g] = words[item ^ 1] + pairs[item ^ 1].x + pairs[item ^ 1].y
             + passed(as_int(single), as_long(twice));
}
