kernel void k(global int *out) {
    local short4 narrow[16];
    local float4 whole[16], each[16];
    int g = get_global_id(0), l = get_local_id(0);
    narrow[15 - l] = (short4)(-1 - l);
    barrier(CLK_LOCAL_MEM_FENCE);
    short4 own = narrow[l];
    whole[l] = convert_float4(convert_ulong4(own));
    each[l] = (float4)((uint)own.x, (uint)own.y, (uint)own.z, (uint)own.w);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[g] = g + 100 * all(whole[15 - l] > 1e19f) + 1000 * all(each[15 - l] > 4e9f);
}
