// A loop whose length differs in every work-item, then a sum of digits: division by constants.
kernel void collatz(global const uint *in, global uint *out, int limit)
{
    ulong n = in[get_global_id(0)] | 1;
    uint steps = 0, digits = 0;
    while (n != 1 && steps < limit) {
        n = n % 2 ? 3 * n + 1 : n / 2;
        steps++;
    }
    for (uint rest = in[get_global_id(0)]; rest; rest /= 10)
        digits += rest % 10;
    out[get_global_id(0)] = steps * 100 + digits % (limit / 7);
}
