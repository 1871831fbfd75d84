// Inclusive prefix sums within each group of 256.
kernel void scan(global const uint *in, global uint *out)
{
    local uint rows[2][256];
    uint item = get_local_id(0), side = 0;
    rows[0][item] = in[get_global_id(0)];
    for (uint step = 1; step < 256; step *= 2, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        rows[side ^ 1][item] = rows[side][item] + (item >= step ? rows[side][item - step] : 0);
    }
    out[get_global_id(0)] = rows[side][item];
}
