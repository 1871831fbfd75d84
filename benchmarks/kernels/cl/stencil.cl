// One step of 3D diffusion with a 13-point stencil, clamped at the faces.
kernel void stencil(global const float *restrict in, global float *restrict out, int n, int depth)
{
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
#define AT(i, j, k) in[(clamp(k, 0, depth - 1) * n + clamp(j, 0, n - 1)) * n + clamp(i, 0, n - 1)]
    float sum = 0.4f * AT(x, y, z);
    for (int r = 1; r <= 2; r++)
        sum += 0.07f / r * (AT(x - r, y, z) + AT(x + r, y, z) + AT(x, y - r, z) + AT(x, y + r, z) +
                            AT(x, y, z - r) + AT(x, y, z + r));
    out[(z * n + y) * n + x] = sum;
}
