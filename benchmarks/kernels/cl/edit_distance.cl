// Dynamic programming on bytes, with a row in private memory whose length is known at run time.
kernel void edit_distance(global const uchar *in, global uint *out, int length)
{
    global const uchar *a = in + get_global_id(0), *b = a + length;
    ushort row[65];
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 1; i <= length; i++) {
        ushort diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= length; j++) {
            ushort changed = diagonal + ((a[i - 1] & 3) != (b[j - 1] & 3));
            diagonal = row[j];
            row[j] = min(changed, (ushort)(min(row[j], row[j - 1]) + 1));
        }
    }
    out[get_global_id(0)] = row[length];
}
