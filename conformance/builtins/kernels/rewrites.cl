// Code that clkiln's own rewrites and unrolling settings change.
#include "common.h"

TEST(bounds)
{
    BEGIN
    long a = in[ID], b = in[ID + 1];
    for (int shift = 0; shift < 64; shift += 10) {
        long x = a >> shift, n = b >> shift;
        PUT(x >= 0 && x < n)
        PUT((int)n > (int)x && (int)x > -1)
        PUT((short)x >= 0 && (short)x < (short)n)
        PUT((char)x >= 0 && (char)n < (char)x)
    }
}

TEST(bytes)
{
    BEGIN
    uchar4 bytes = ((global const uchar4 *)in)[ID];
    char4 signed_bytes = ((global const char4 *)in)[ID + 1];
    PUT(as_long(convert_float2(bytes.xy))) PUT(as_long(convert_float2(bytes.zw)))
    PUT(as_long(convert_short4(bytes))) PUT(as_long(convert_short4(signed_bytes)))
}

TEST(short_loops)
{
    BEGIN
    ulong hash = 1;
    for (int i = -(in[ID] & 3); i < in[ID + 1] % 13; i++)
        hash = hash * 31 + in[(i + 3) * 7];
    PUT(hash)
}
