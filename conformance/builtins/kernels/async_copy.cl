#include "common.h"

#define COUNT 19
#define COPY(T) \
    TEST(copy_##T) \
    { \
        local T values[2 * COUNT]; \
        global const T *from = (global const T *)in + GROUP_ID; \
        global T *to = (global T *)out + GROUP_ID * 5 * COUNT; \
        prefetch(from, COUNT); \
        event_t event = async_work_group_copy(values, from, COUNT, 0); \
        event = async_work_group_strided_copy(values + COUNT, from, COUNT, 2, event); \
        wait_group_events(1, &event); \
        event_t events[2] = {async_work_group_copy(to, values + COUNT, COUNT, 0), \
                             async_work_group_strided_copy(to + COUNT, values, COUNT, 3, 0)}; \
        wait_group_events(2, events); \
    }
// The specification copies them as 4-vectors.
#ifdef REFERENCE
#define COPY_3(T) TEST(copy_##T##3) { copy_##T##4(out, in, scratch); }
#else
#define COPY_3(T) COPY(T##3)
#endif
#define ALL(T) COPY(T) COPY(T##2) COPY(T##4) COPY(T##8) COPY(T##16) COPY_3(T)

ALL(char) ALL(uchar) ALL(short) ALL(ushort) ALL(int) ALL(uint) ALL(long) ALL(ulong)
ALL(float) ALL(double)
