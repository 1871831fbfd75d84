// Each group's sum of squares: a grid-stride loop, then a tree in local memory.
kernel void reduction(global const float *in, global float *sums, uint count, local float *partial)
{
    uint item = get_local_id(0);
    float sum = 0;
    for (size_t i = get_global_id(0); i < count; i += get_global_size(0))
        sum += in[i] * in[i];
    partial[item] = sum;
    for (uint step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < step)
            partial[item] += partial[item + step];
    }
    if (item == 0)
        sums[get_group_id(0)] = partial[0];
}
