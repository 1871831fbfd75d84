/* Kernels come from a program's substitute, and belong to the program for all that anyone sees. */

static program *owner_of(cl_kernel kernel) {
    cl_program handle = NULL;
    clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof handle, &handle, NULL);
    return handle ? find_program(handle) : NULL;
}

static cl_program with_kernels(const program *known, cl_program handle) {
    return known && known->state == BUILT ? known->substitute.program : handle;
}

static void attach(program *owner) {
    if (!owner) return;
    __atomic_add_fetch(&owner->kernels, 1, __ATOMIC_RELAXED);
    on_retain_program(owner->handle);
}

static int has_no_executable(cl_program handle) {
    program *known = find_program(handle);
    return known && (known->state == DEFERRED || known->state == FAILED);
}

static cl_kernel CL_API_CALL on_create_kernel(cl_program handle, const char *name, cl_int *error) {
    if (has_no_executable(handle)) {
        if (error) *error = CL_INVALID_PROGRAM_EXECUTABLE;
        return NULL;
    }
    program *owner = find_program(handle);
    cl_kernel kernel = clCreateKernel(with_kernels(owner, handle), name, error);
    if (kernel) attach(owner);
    return kernel;
}

static cl_int CL_API_CALL on_create_kernels(cl_program handle, cl_uint room, cl_kernel *kernels,
                                            cl_uint *count) {
    if (has_no_executable(handle)) return CL_INVALID_PROGRAM_EXECUTABLE;
    program *owner = find_program(handle);
    if (!owner) return clCreateKernelsInProgram(handle, room, kernels, count);
    cl_uint made = 0;
    cl_int error = clCreateKernelsInProgram(with_kernels(owner, handle), room, kernels, &made);
    for (cl_uint i = 0; !error && kernels && i < made; i++) attach(owner);
    if (!error && count) *count = made;
    return error;
}

static cl_kernel CL_API_CALL on_clone_kernel(cl_kernel original, cl_int *error) {
    cl_kernel clone = clCloneKernel(original, error);
    if (clone) attach(owner_of(clone));
    return clone;
}

static cl_int CL_API_CALL on_retain_kernel(cl_kernel kernel) {
    cl_int error = clRetainKernel(kernel);
    if (!error) attach(owner_of(kernel));
    return error;
}

static cl_int CL_API_CALL on_release_kernel(cl_kernel kernel) {
    program *owner = owner_of(kernel);
    cl_int error = clReleaseKernel(kernel);
    if (owner && !error) {
        __atomic_sub_fetch(&owner->kernels, 1, __ATOMIC_RELAXED);
        on_release_program(owner->handle);
    }
    return error;
}

static cl_int CL_API_CALL on_kernel_info(cl_kernel kernel, cl_kernel_info query, size_t room,
                                         void *value, size_t *size) {
    program *owner = query == CL_KERNEL_PROGRAM ? owner_of(kernel) : NULL;
    if (owner) return give(BYTES_OF(owner->handle), room, value, size);
    return clGetKernelInfo(kernel, query, room, value, size);
}

static const clkiln_argument *described_argument(cl_kernel kernel, cl_uint index) {
    char name[1024] = "";
    program *owner = owner_of(kernel);
    clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    for (size_t i = 0; owner && owner->substitute.kernels && i < owner->substitute.kernel_count;
         i++) {
        const clkiln_kernel *row = &owner->substitute.kernels[i];
        if (strcmp(row->name, name) == 0 && index < row->argument_count)
            return *row->arguments[index].type_name ? &row->arguments[index] : NULL;
    }
    return NULL;
}

/* The four constants of an address space, or of an access, follow one another. */
static cl_uint nth_constant(const char *word, const char *const words[4], cl_uint first) {
    cl_uint index = 0;
    while (index < 3 && strcmp(word, words[index]) != 0) index++;
    return first + index;
}

/* Many drivers tell nothing about the arguments of a binary, so the bundle's table does. */
static cl_int CL_API_CALL on_argument_info(cl_kernel kernel, cl_uint index,
                                           cl_kernel_arg_info query, size_t room, void *value,
                                           size_t *size) {
    static const char *const spaces[] = {"global", "local", "constant", "private"};
    static const char *const accesses[] = {"read_only", "write_only", "read_write", "none"};
    const clkiln_argument *row = described_argument(kernel, index);
    if (!row) return clGetKernelArgInfo(kernel, index, query, room, value, size);
    cl_uint space = nth_constant(row->address_space, spaces, CL_KERNEL_ARG_ADDRESS_GLOBAL);
    cl_uint access = nth_constant(row->access, accesses, CL_KERNEL_ARG_ACCESS_READ_ONLY);
    cl_bitfield qualifiers = strcmp(row->kind, "pipe") ? 0 : CL_KERNEL_ARG_TYPE_PIPE;
    if (strstr(row->qualifiers, "const")) qualifiers |= CL_KERNEL_ARG_TYPE_CONST;
    if (strstr(row->qualifiers, "restrict")) qualifiers |= CL_KERNEL_ARG_TYPE_RESTRICT;
    if (strstr(row->qualifiers, "volatile")) qualifiers |= CL_KERNEL_ARG_TYPE_VOLATILE;
    switch (query) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER: return give(BYTES_OF(space), room, value, size);
    case CL_KERNEL_ARG_ACCESS_QUALIFIER: return give(BYTES_OF(access), room, value, size);
    case CL_KERNEL_ARG_TYPE_QUALIFIER: return give(BYTES_OF(qualifiers), room, value, size);
    case CL_KERNEL_ARG_TYPE_NAME: return give(with_end(row->type_name), room, value, size);
    case CL_KERNEL_ARG_NAME: return give(with_end(row->name), room, value, size);
    default: return CL_INVALID_VALUE;
    }
}
