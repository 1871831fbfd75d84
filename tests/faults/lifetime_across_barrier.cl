// options: -O0
// `later` must not take the place of the other work-items' `lanes`.
typedef struct { float4 ones; char3 lanes; } Passed;
typedef struct { long number; } Later;

static Passed after_barrier(float4 ones, char3 lanes, global int *out) {
    barrier(CLK_LOCAL_MEM_FENCE);
    return (Passed){(float4)(1), lanes};
}

kernel void k(global int *out) {
    Passed kept = after_barrier((float4)(1), (char3)(1, 2, 3), out);
    Later later = {1};
    out[get_global_id(0)] = kept.lanes.x * 100 + kept.lanes.y * 10 + kept.lanes.z;
}
