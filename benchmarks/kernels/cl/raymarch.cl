// Rays stepped towards a field of spheres: structs, helpers and geometric builtins.
typedef struct { float3 origin, direction; } ray;

float scene(float3 p)
{
    float3 cell = p - 4 * floor(p / 4) - 2;
    return fmin(length(cell) - 0.8f, p.y + 3);
}

float march(const ray *r, int steps)
{
    float t = 0;
    for (int i = 0; i < steps; i++)
        t += 0.25f * clamp(scene(r->origin + t * r->direction), 0.0f, 0.5f);
    return t;
}

kernel void raymarch(global const float *in, global float *out, int steps)
{
    size_t i = get_global_id(0);
    ray r = {(float3)(0.5f, 0.25f, 0), normalize((float3)(in[i] - 0.5f, in[i ^ 1] - 0.5f, 1))};
    out[i] = mix(march(&r, steps), smoothstep(0.0f, 1.0f, in[i]), 0.25f);
}
