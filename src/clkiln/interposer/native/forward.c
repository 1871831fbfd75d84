/* Exports every function of OpenCL, for preloading and for standing in for its library.
 *
 * No function takes a floating-point number or more than 14 arguments, and on x86-64 a caller may
 * pass more than the callee reads. So one signature serves them all, and needs no header.
 */
#include <stdint.h>

#include "calls.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

typedef intptr_t word;
#define PARAMETERS \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, \
        word l, word m, word n
typedef word any_call(PARAMETERS);

any_call *const *front_table(void);

#define FORWARD(index, name, if_missing) \
    EXPORT word name(PARAMETERS) { \
        any_call *call = front_table()[index]; \
        return call ? call(a, b, c, d, e, f, g, h, i, j, k, l, m, n) : if_missing; \
    }

FOR_EACH_CALL(FORWARD)
