// The bits of the result are what leads LLVM to a masked instruction on a processor with AVX-512.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void k(global int *out) {
    local struct __attribute__((packed)) { ulong3 bits; int more; } kept[16];
    int g = get_global_id(0), l = get_local_id(0);
    kept[l].bits = as_ulong3(ceil(convert_double3((float3)(out[g] + g + 0.5f))));
    barrier(CLK_LOCAL_MEM_FENCE);
    out[g] = as_double(kept[l ^ 1].bits.y);
}
