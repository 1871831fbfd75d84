// The least short is its own negation, and as a short its own magnitude.
kernel void k(global int *out) {
    local short values[16];
    int g = get_global_id(0), item = get_local_id(0);
    values[item] = out[g] + 32768 + g % 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    short negated = -values[item ^ 2], magnitude = as_short(abs(values[item ^ 4]));
    out[g] = (negated < 2 ? (ushort)negated : 1) + (magnitude < 2 ? 100000 : (ushort)magnitude);
}
