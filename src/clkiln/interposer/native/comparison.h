/* Compares what two runs left in one buffer or image. docs/checking.md has the rules. */
#pragma once
#include "lists.h"

/* As a kernel table has them. */
enum {
    PRINTS = 1,
    VARIABLES = 2,
    ENQUEUES = 4,
    ATOMICS = 8,
    HALVES = 16,
    FLOATS = 32,
    DOUBLES = 64,
    ANY_REALS = HALVES | FLOATS | DOUBLES
};

enum { LEEWAY = 8 }; /* a few runs of the driver's build show only a part of its spread */

typedef struct {
    unsigned size; /* in bytes; 0 if the memory may hold anything */
    int is_real;
    int has_padding; /* each fourth is no part of a vector of three */
    int is_own_type; /* a struct or a typedef, which is taken to hold no pixels */
} element;

typedef struct {
    element type;
    unsigned effects;  /* of the kernel */
    unsigned leniency; /* multiplies the tolerances */
} yardstick;

typedef struct {
    int is_equal;
    element type;             /* as which it was read */
    size_t count, written;    /* of elements; the driver's build changed the second */
    size_t wrong, not_finite; /* beyond the tolerance; of those, with an infinity or a NaN */
    double largest;           /* of those errors: relative for a real number */
} difference;

element element_named(const char *type);
element element_of_channel(cl_channel_type channel);
/* The three have one size. */
difference compare_memory(kiln_span before, kiln_span wanted, kiln_span got, const yardstick *by);
/* Moves real numbers by their last bits, and counts them. Each odd round goes the opposite way to
 * the one before it. */
size_t nudge(kiln_byte *memory, size_t size, element type, unsigned round);
/* Puts right each element of `got` that a run on nudged memory has moved about as far. */
void excuse(kiln_byte *got, kiln_span wanted, kiln_span nudged, element type);
/* Whether the two have the same numbers, in any order. */
int is_rearranged(kiln_span wanted, kiln_span got, element type);
