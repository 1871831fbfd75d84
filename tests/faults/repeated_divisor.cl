// Several divisions by one value share its reciprocal.
#define DIVIDE(T, by) \
    { \
        T divisor = by, a = 0x9e3779b9u * (g + 1), b = ~0u - g, c = 0x80000001u - g % 2, d = g; \
        hash = hash * 31 + (uint)(a / divisor) + (uint)(b % divisor) * 3; \
        hash = hash * 31 + (uint)(c / divisor) + (uint)(d % divisor) * 3; \
        hash = hash * 31 + (uint)((T)hash % divisor); \
    }
kernel void k(global int *out) {
    uint g = get_global_id(0) + out[get_global_id(0)], hash = 0;
    uint power = 1u << g / 2, by = g % 2 ? power * 2 - 1 : power;
    DIVIDE(uint, by)
    DIVIDE(int, by == ~0u ? -2 : by)
    DIVIDE(int, -3 - 1000 * g * g)
    out[g] = hash;
}
