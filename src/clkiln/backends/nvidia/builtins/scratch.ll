; Local memory for work_group.cl. OpenCL C can declare it only inside a kernel.
@scratch = internal addrspace(3) global [32 x i64] poison, align 8

define ptr addrspace(3) @__work_group_scratch() alwaysinline {
  ret ptr addrspace(3) @scratch
}
