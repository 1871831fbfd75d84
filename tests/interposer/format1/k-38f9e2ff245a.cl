#include "sub/near.h"
#include QUOTE(HOME/computed.h)
kernel void k(global int *out) { *out = NEAR + FAR + COMPUTED + N; }
