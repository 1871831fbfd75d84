// A signed index that wraps lands at the other end of its table.
kernel void k(global int *out) {
    local int table[256];
    int g = get_global_id(0), item = get_local_id(0);
    for (int i = item; i < 256; i += 16)
        table[i] = i + out[g];
    barrier(CLK_LOCAL_MEM_FENCE);
    local int *middle = table + 128;
    char step = 50 + g, first = out[g] + step, second = first + step, third = second + step;
    out[g] = middle[first] + 256 * middle[second] + 65536 * middle[third];
}
