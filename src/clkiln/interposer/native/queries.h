/* What an application asks about a program whose build was answered or deferred. */

static size_t place_among(cl_device_id device, const kiln_buffer *devices) {
    size_t place = 0, count = devices->size / sizeof device;
    while (place < count && ((cl_device_id *)devices->data)[place] != device) place++;
    return place;
}

/* There is a slot for each of the program's devices, and the substitute may have only some. */
static cl_int give_binaries(const program *known, cl_program_info query, size_t room, void *value,
                            size_t *size) {
    kiln_buffer all = kiln_empty_buffer(), own = all, sizes = all, slots = all, spare = all;
    cl_program substitute = known->substitute.program;
    size_t total = kiln_ask_program(known->handle, CL_PROGRAM_DEVICES, &all);
    size_t own_total = kiln_ask_program(substitute, CL_PROGRAM_DEVICES, &own);
    cl_int error = value && room < total ? CL_INVALID_VALUE : CL_SUCCESS;
    if (size) *size = total;
    if (value && !error &&
        (kiln_ask_program(substitute, CL_PROGRAM_BINARY_SIZES, &sizes) != own_total ||
         !kiln_grow(&slots, own_total)))
        error = CL_OUT_OF_RESOURCES;
    if (value && !error) {
        const size_t *own_sizes = (size_t *)sizes.data, count = own_total / sizeof(cl_device_id);
        size_t largest = 0;
        for (size_t i = 0; i < count; i++)
            largest = own_sizes[i] > largest ? own_sizes[i] : largest;
        /* Not every driver skips a null pointer. */
        if (query == CL_PROGRAM_BINARIES && !kiln_grow(&spare, largest))
            error = CL_OUT_OF_HOST_MEMORY;
        for (size_t i = 0; i < count; i++) ((void **)slots.data)[i] = spare.data;
        for (size_t i = 0; i < total / sizeof(cl_device_id); i++) {
            size_t place = place_among(((cl_device_id *)all.data)[i], &own);
            if (query == CL_PROGRAM_BINARY_SIZES)
                ((size_t *)value)[i] = place < count ? own_sizes[place] : 0;
            else if (place < count && ((void **)value)[i])
                ((void **)slots.data)[place] = ((void **)value)[i];
        }
        if (query == CL_PROGRAM_BINARIES && !error)
            error = clGetProgramInfo(substitute, query, own_total, slots.data, NULL);
    }
    kiln_buffer *used[] = {&all, &own, &sizes, &slots, &spare};
    for (size_t i = 0; i < sizeof used / sizeof *used; i++) kiln_free(used[i]);
    return error;
}

static cl_int CL_API_CALL on_program_info(cl_program handle, cl_program_info query, size_t room,
                                          void *value, size_t *size) {
    program *known = find_program(handle);
    if (known && known->state != BUILT) known = NULL;
    switch (query) {
    case CL_PROGRAM_BINARY_SIZES:
    case CL_PROGRAM_BINARIES:
        if (known) return give_binaries(known, query, room, value, size);
        handle = realise(handle);
        break;
    case CL_PROGRAM_NUM_KERNELS:
    case CL_PROGRAM_KERNEL_NAMES:
    case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
    case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
        if (has_no_executable(handle)) return CL_INVALID_PROGRAM_EXECUTABLE;
        if (known) handle = known->substitute.program;
    }
    return clGetProgramInfo(handle, query, room, value, size);
}

static cl_int CL_API_CALL on_build_info(cl_program handle, cl_device_id device,
                                        cl_program_build_info query, size_t room, void *value,
                                        size_t *size) {
    program *known = find_program(handle);
    if (!known || known->state == THE_DRIVER_S ||
        !kiln_is_among(device, devices_of(known), device_count(known)))
        return clGetProgramBuildInfo(handle, device, query, room, value, size);
    cl_build_status status = known->state == FAILED ? CL_BUILD_ERROR : CL_BUILD_SUCCESS;
    cl_program_binary_type type = known->state == BUILT    ? CL_PROGRAM_BINARY_TYPE_EXECUTABLE
                                  : known->state == FAILED ? CL_PROGRAM_BINARY_TYPE_NONE
                                  : known->is_library      ? CL_PROGRAM_BINARY_TYPE_LIBRARY
                                                           : CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;
    switch (query) {
    case CL_PROGRAM_BUILD_STATUS: return give(BYTES_OF(status), room, value, size);
    case CL_PROGRAM_BINARY_TYPE: return give(BYTES_OF(type), room, value, size);
    case CL_PROGRAM_BUILD_OPTIONS:
        return give(with_end(kiln_text(&known->options)), room, value, size);
    case CL_PROGRAM_BUILD_LOG:
        return give(with_end(kiln_text(&known->substitute.log)), room, value, size);
    }
    if (known->state == BUILT) handle = known->substitute.program;
    return clGetProgramBuildInfo(handle, device, query, room, value, size);
}
