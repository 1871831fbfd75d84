// One partial sum for each work-group.
// The "Control flow" tab shows the loop.
kernel void reduce(global const float *values, uint count,
                   local float *partial, global float *sums)
{
    uint id = get_local_id(0), i = get_global_id(0);
    partial[id] = i < count ? values[i] : 0;

    for (uint step = get_local_size(0) / 2; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < step)
            partial[id] += partial[id + step];
    }
    if (id == 0)
        sums[get_group_id(0)] = partial[0];
}
