/* `clkiln record --as`: each device and platform answers as another GPU's would.
 *
 * The file holds u32 query, S(answer), for each query that is to be answered so.
 */

static kiln_span identity;

static kiln_span pretended(cl_uint query) {
    for (kiln_span rest = identity; rest.size && !rest.bad;) {
        cl_uint found = kiln_take_u32(&rest);
        kiln_span value = kiln_take_string(&rest);
        if (found == query) return value;
    }
    return (kiln_span){.bad = 1};
}

static cl_int CL_API_CALL on_device_info(cl_device_id device, cl_device_info query, size_t room,
                                         void *value, size_t *size) {
    kiln_span answer = pretended(query);
    if (!device || answer.bad) return clGetDeviceInfo(device, query, room, value, size);
    return give(answer, room, value, size);
}

static cl_int CL_API_CALL on_platform_info(cl_platform_id platform, cl_platform_info query,
                                           size_t room, void *value, size_t *size) {
    kiln_span answer = pretended(query);
    if (answer.bad) return clGetPlatformInfo(platform, query, room, value, size);
    return give(answer, room, value, size);
}

/* Every device is a GPU now, and none is anything else. */
static cl_device_type real_type(cl_device_type wanted) {
    return wanted & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT) ? CL_DEVICE_TYPE_ALL : 0;
}

static cl_int CL_API_CALL on_device_ids(cl_platform_id platform, cl_device_type type, cl_uint room,
                                        cl_device_id *devices, cl_uint *count) {
    if (real_type(type)) return clGetDeviceIDs(platform, real_type(type), room, devices, count);
    if (count) *count = 0;
    return CL_DEVICE_NOT_FOUND;
}

static cl_context CL_API_CALL
on_context_from_type(const cl_context_properties *properties, cl_device_type type,
                     void(CL_CALLBACK *report)(const char *, const void *, size_t, void *),
                     void *data, cl_int *error) {
    if (real_type(type))
        return clCreateContextFromType(properties, real_type(type), report, data, error);
    if (error) *error = CL_DEVICE_NOT_FOUND;
    return NULL;
}
