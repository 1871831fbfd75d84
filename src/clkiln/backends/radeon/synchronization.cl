// What libclc leaves out for TeraScale.
void __group_barrier(void) __asm("llvm.r600.group.barrier");

__attribute__((overloadable, convergent)) void barrier(cl_mem_fence_flags flags)
{
    __group_barrier();
}
