// Images as the hardware sees them: one that is only read is a texture, any other is a surface.
#pragma once

#include "types.h"

#define HANDLE(object) __builtin_astype(object, ulong)
#define INTRINSIC(name) __asm("llvm.nvvm." name)

// `nomerge` keeps two accesses from becoming one with a choice of handles, which PTX cannot express.
#define UNCHANGING __attribute__((const, nomerge))
// A read stays before later writes: programs pass one image as both their input and their output.
#define READING __attribute__((pure, nomerge))

#define DECLARE_QUERY(name, intrinsic) \
    UNCHANGING int texture_##name(ulong) INTRINSIC("txq." intrinsic); \
    UNCHANGING int surface_##name(ulong) INTRINSIC("suq." intrinsic);

DECLARE_QUERY(width, "width")
DECLARE_QUERY(height, "height")
DECLARE_QUERY(depth, "depth")
DECLARE_QUERY(array_size, "array.size")
DECLARE_QUERY(channel_order, "channel.order")
DECLARE_QUERY(channel_data_type, "channel.data.type")

// A writable buffer image has an instruction of its own, which LLVM lacks. It takes the handle in a
// register, so every use of that handle has to be assembly.
#define BUFFER_QUERY(name) \
    HELPER int buffer_##name(ulong surface) \
    { \
        int answer; \
        __asm("suq." #name ".b32 %0, [%1];" : "=r"(answer) : "l"(surface)); \
        return answer; \
    }

BUFFER_QUERY(width)
BUFFER_QUERY(channel_order)
BUFFER_QUERY(channel_data_type)
