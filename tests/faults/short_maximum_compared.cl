// A 16-bit maximum or minimum is compared with its own bound.
kernel void k(global int *out) {
    local short values[16];
    int g = get_global_id(0), item = get_local_id(0);
    values[item] = out[g] + item * 100 - 700;
    barrier(CLK_LOCAL_MEM_FENCE);
    short high = max(values[item ^ 1], (short)0);
    ushort low = min(as_ushort(values[item ^ 2]), (ushort)65000);
    out[g] = (high == 0 ? 7 : high) + (low == 65000 ? 1 : low);
}
