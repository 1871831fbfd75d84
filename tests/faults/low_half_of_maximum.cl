// Only the low bits of a double's maximum are used.
kernel void k(global int *out) {
    local uchar other[16];
    int g = get_global_id(0), item = get_local_id(0);
    other[item] = 1;
    double value = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if ((char)as_ulong(fmax(6755399441055744.0 + (g + out[g]), -DBL_MAX)) > 31)
        value = fmax((double)(uint)g, -DBL_MAX);
    else
        other[item] = clz(other[item]);
    out[g] = value + other[item];
}
