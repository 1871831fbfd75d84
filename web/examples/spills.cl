// More live values than a GPU has registers.
// Lower CELLS until the spills go, and watch occupancy rise.
#define CELLS 272

kernel void diffuse(global float *cells, int steps)
{
    global float *own = cells + get_global_id(0) * CELLS;
    float heat[CELLS];

    #pragma unroll
    for (int i = 0; i < CELLS; i++)
        heat[i] = own[i];

    #pragma unroll 1
    for (int step = 0; step < steps; step++) {
        #pragma unroll
        for (int i = 0; i < CELLS; i++)
            heat[i] += 0.25f * heat[(i + 1) % CELLS];
    }

    #pragma unroll
    for (int i = 0; i < CELLS; i++)
        own[i] = heat[i];
}
