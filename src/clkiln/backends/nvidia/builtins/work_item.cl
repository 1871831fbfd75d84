// Work-item functions.
//
// The driver may cut one NDRange into several launches. It describes each in the environment
// registers: 0-2 the first group, 3-5 the first global id, 6-8 the number of groups in the whole
// range, and 9 the number of dimensions.
#include "types.h"

#define ENVIRONMENT(n) environment_##n()
#define DECLARE_ENVIRONMENT(n) \
    __attribute__((const)) uint environment_##n(void) __asm("llvm.nvvm.read.ptx.sreg.envreg" #n);
DECLARE_ENVIRONMENT(0) DECLARE_ENVIRONMENT(1) DECLARE_ENVIRONMENT(2) DECLARE_ENVIRONMENT(3)
DECLARE_ENVIRONMENT(4) DECLARE_ENVIRONMENT(5) DECLARE_ENVIRONMENT(6) DECLARE_ENVIRONMENT(7)
DECLARE_ENVIRONMENT(8) DECLARE_ENVIRONMENT(9)

#define BY_DIMENSION(name, x, y, z, beyond) \
    HELPER size_t name(uint d) { return (uint)(d == 0 ? x : d == 1 ? y : d == 2 ? z : beyond); }
#define SPECIAL_REGISTER(name, beyond) \
    BY_DIMENSION(name, __nvvm_read_ptx_sreg_##name##_x(), __nvvm_read_ptx_sreg_##name##_y(), \
                 __nvvm_read_ptx_sreg_##name##_z(), beyond)

SPECIAL_REGISTER(tid, 0)
SPECIAL_REGISTER(ntid, 1)
SPECIAL_REGISTER(ctaid, 0)
BY_DIMENSION(first_group, ENVIRONMENT(0), ENVIRONMENT(1), ENVIRONMENT(2), 0)
BY_DIMENSION(first_id, ENVIRONMENT(3), ENVIRONMENT(4), ENVIRONMENT(5), 0)
BY_DIMENSION(groups, ENVIRONMENT(6), ENVIRONMENT(7), ENVIRONMENT(8), 1)

BUILTIN uint get_work_dim(void) { return ENVIRONMENT(9); }
BUILTIN size_t get_local_id(uint d) { return tid(d); }
BUILTIN size_t get_local_size(uint d) { return ntid(d); }
BUILTIN size_t get_enqueued_local_size(uint d) { return ntid(d); }
BUILTIN size_t get_num_groups(uint d) { return groups(d); }
BUILTIN size_t get_group_id(uint d) { return (uint)ctaid(d) + (uint)first_group(d); }
BUILTIN size_t get_global_size(uint d) { return groups(d) * ntid(d); }
BUILTIN size_t get_global_id(uint d) { return ctaid(d) * ntid(d) + (tid(d) + first_id(d)); }
BUILTIN size_t get_global_offset(uint d) { return (uint)(first_id(d) - first_group(d) * ntid(d)); }

BUILTIN size_t get_local_linear_id(void)
{
    return (uint)((tid(2) * ntid(1) + tid(1)) * ntid(0) + tid(0));
}

HELPER size_t id_without_offset(uint d) { return get_group_id(d) * ntid(d) + tid(d); }

BUILTIN size_t get_global_linear_id(void)
{
    size_t row = id_without_offset(2) * get_global_size(1) + id_without_offset(1);
    return row * get_global_size(0) + id_without_offset(0);
}
