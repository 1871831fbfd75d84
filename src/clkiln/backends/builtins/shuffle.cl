// shuffle and shuffle2: from vectors of M lanes to one of N.
#include "types.h"

#define PICK(i, M) x[mask[i] % M]
#define PICK_FROM_TWO(i, M) (mask[i] & M ? y : x)[mask[i] % M]
#define SHUFFLE(T, U, M, N) \
    BUILTIN T##N shuffle(T##M x, U##N mask) { return (T##N)(LANES_##N(PICK, M)); } \
    BUILTIN T##N shuffle2(T##M x, T##M y, U##N mask) \
    { \
        return (T##N)(LANES_##N(PICK_FROM_TWO, M)); \
    }
#define FROM(T, U, M) SHUFFLE(T, U, M, 2) SHUFFLE(T, U, M, 4) SHUFFLE(T, U, M, 8) SHUFFLE(T, U, M, 16)
#define SHUFFLES(T, ...) \
    FROM(T, UNSIGNED(T), 2) FROM(T, UNSIGNED(T), 4) FROM(T, UNSIGNED(T), 8) FROM(T, UNSIGNED(T), 16)

FOR_TYPES(SHUFFLES)
