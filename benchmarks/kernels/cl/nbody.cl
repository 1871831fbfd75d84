// Gravity between all pairs, in tiles. The fourth component is the mass.
kernel void nbody(global const float4 *bodies, global float4 *forces, local float4 *tile)
{
    int size = get_local_size(0);
    float3 here = bodies[get_global_id(0)].xyz, force = 0;
    for (int start = 0; start < get_global_size(0); start += size) {
        tile[get_local_id(0)] = bodies[start + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < size; i++) {
            float3 way = tile[i].xyz - here;
            float inverse = rsqrt(dot(way, way) + 0.01f);
            force += way * (tile[i].w * inverse * inverse * inverse);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    forces[get_global_id(0)] = (float4)(force, 0);
}
