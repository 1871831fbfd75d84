// sin and cos of floats. libdevice's need an array and over 100 instructions at each call, for
// huge angles alone, and a kernel with many calls pays for those in registers.
#pragma once

#include "machine.h"

// An angle as a number of quarter turns, of which two bits count, and at most 0.79 radians more.
typedef struct {
    uint quarters;
    float rest;
} reduced_angle;

// Each row has the 96 bits of 2/pi that matter for eight exponents, from 2**17 on.
static global const uint two_over_pi[14][3] = {
    {0x00a2f983, 0x6e4e4415, 0x29fc2757}, {0xa2f9836e, 0x4e441529, 0xfc2757d1},
    {0xf9836e4e, 0x441529fc, 0x2757d1f5}, {0x836e4e44, 0x1529fc27, 0x57d1f534},
    {0x6e4e4415, 0x29fc2757, 0xd1f534dd}, {0x4e441529, 0xfc2757d1, 0xf534ddc0},
    {0x441529fc, 0x2757d1f5, 0x34ddc0db}, {0x1529fc27, 0x57d1f534, 0xddc0db62},
    {0x29fc2757, 0xd1f534dd, 0xc0db6295}, {0xfc2757d1, 0xf534ddc0, 0xdb629599},
    {0x2757d1f5, 0x34ddc0db, 0x6295993c}, {0x57d1f534, 0xddc0db62, 0x95993c43},
    {0xd1f534dd, 0xc0db6295, 0x993c4390}, {0xf534ddc0, 0xdb629599, 0x3c439041},
};

HELPER reduced_angle reduce_huge_angle(float x)
{
    uint bits = __builtin_astype(x, uint), exponent = bits >> 23 & 0xff;
    ulong whole = ((bits & 0x7fffff) | 0x800000) << (exponent & 7);
    global const uint *row = two_over_pi[exponent / 8 - 18];
    ulong turn = (whole * row[0] << 32) + whole * row[1] + (whole * row[2] >> 32); // in 2**-64
    turn = x < 0 ? -turn : turn;
    float rest = (long)(turn << 2) * (M_PI_2 * 0x1p-64);
    return (reduced_angle){(turn + (1ul << 61)) >> 62, fma(x, 0.f, rest)}; // NaN for an infinity
}

HELPER reduced_angle reduce_angle(float x)
{
#pragma clang fp contract(off)
    const float rounder = 0x1.8p23f; // leaves the nearest integer in the low bits of a sum
    float shifted = fma(x, M_2_PI_F, rounder), quarters = shifted - rounder;
    // pi/2 in three parts. All are positive, which keeps the sign of a zero.
    float rest = fma(quarters, -0x1.4442dp-24f, fma(quarters, -0x1.921fb4p0f, x));
    rest = fma(quarters, -0x1.84698ap-48f, rest);
    if (__builtin_expect(fabs(x) >= 0x1p17f, 0))
        return reduce_huge_angle(x);
    return (reduced_angle){__builtin_astype(shifted, uint), rest};
}

HELPER float sine_of(uint quarters, float rest)
{
#pragma clang fp contract(off)
    float square = rest * rest;
    float odd = fma(fma(-0x1.991bf4p-13f, square, 0x1.1106c6p-7f), square, -0x1.555544p-3f);
    float even = fma(fma(0x1.99e336p-16f, square, -0x1.6c0c1ep-10f), square, 0x1.55554ap-5f);
    float sine = fma(fma(odd, square, 0.f), rest, rest); // adding 0 keeps sin(-0) negative
    float cosine = fma(fma(even, square, -0.5f), square, 1.f);
    float size = quarters & 1 ? cosine : sine;
    return quarters & 2 ? -size : size;
}

HELPER float precise_sincos(float x, float *cosine)
{
    reduced_angle angle = reduce_angle(x);
    *cosine = sine_of(angle.quarters + 1, angle.rest);
    return sine_of(angle.quarters, angle.rest);
}

HELPER float precise_sin(float x)
{
    reduced_angle angle = reduce_angle(x);
    return sine_of(angle.quarters, angle.rest);
}

HELPER float precise_cos(float x)
{
    reduced_angle angle = reduce_angle(x);
    return sine_of(angle.quarters + 1, angle.rest);
}

double __nv_sin(double), __nv_cos(double);
void __nv_sincos(double, double *, double *);
HELPER double precise_sin(double x) { return __nv_sin(x); }
HELPER double precise_cos(double x) { return __nv_cos(x); }

HELPER double precise_sincos(double x, double *cosine)
{
    double sine;
    __nv_sincos(x, &sine, cosine);
    return sine;
}
