// options: -cl-std=CL2.0
// A 16-bit maximum or minimum is compared for equality, as ctz does with its argument.
kernel void k(global int *out) {
    local short values[16];
    int g = get_global_id(0), item = get_local_id(0);
    values[item] = out[g] + item * 100 - 700;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint high = convert_uint_sat(values[item ^ 1]);
    ushort low = min(as_ushort(values[item ^ 2]), (ushort)65000);
    out[g] = high + ctz(high) + (low == as_ushort(values[14]) ? 1 : low);
}
