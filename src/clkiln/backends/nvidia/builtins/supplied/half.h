// Between half and float, at every width.
#pragma once

#include "types.h"

HELPER float wide(half x) { return x; }
HELPER half narrow(float x) { return x; }

#define CASTS(N, ...) \
    HELPER float##N wide(half##N x) { return __builtin_convertvector(x, float##N); } \
    HELPER half##N narrow(float##N x) { return __builtin_convertvector(x, half##N); }

FOR_VECTORS(CASTS)
