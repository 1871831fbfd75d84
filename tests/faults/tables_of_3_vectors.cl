// A 3-vector takes the room of four lanes: in an array, in a struct, and beside a blank one.
typedef struct { short3 triple; char after; } record;

constant uchar3 bytes[4] = {(uchar3)(1, 2, 3), (uchar3)(0), (uchar3)(4, 5, 6), (uchar3)(7, 8, 9)};
constant record records[2] = {{(short3)(10, 20, 30), 40}, {(short3)(50, 60, 70), 80}};

kernel void k(global int *out) {
    int g = get_global_id(0);
    float3 own[2] = {(float3)(100, 200, 300), (float3)(400, 500, 600)};
    out[g] = bytes[g % 4].y + records[g % 2].triple.x + records[g % 2].after + own[g / 32].z;
}
