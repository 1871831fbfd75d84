/* A libFuzzer target for clkiln.h, linked straight to the fake driver. fuzz.py runs it. */
#define CL_TARGET_OPENCL_VERSION 300
#define CLKILN_IMPLEMENTATION
#include <clkiln.h>

static cl_context contexts[2]; /* of one device, and of all */
static cl_device_id devices[8];
static unsigned char key[CLKILN_KEY_SIZE], public_key[CLKILN_KEY_SIZE];
static clkiln_bundle checksums;
static volatile size_t sink;

int LLVMFuzzerInitialize(int *count, char ***values) {
    cl_platform_id platform;
    cl_uint device_count;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, devices, &device_count);
    contexts[0] = clCreateContext(NULL, 1, devices, NULL, NULL, NULL);
    contexts[1] = clCreateContext(NULL, device_count, devices, NULL, NULL, NULL);
    if (!clkiln_parse_key(getenv("FUZZ_KEY"), key)) abort();
    if (!clkiln_parse_key(getenv("FUZZ_PUBLIC_KEY"), public_key)) abort();
    kiln_fill_crc_table(&checksums);
    return 0;
}

static void mend_index(kiln_byte *data, size_t size) {
    if (size < KILN_TRAILER_SIZE) return;
    size_t end = size - KILN_TRAILER_SIZE, at = kiln_u64(data + end);
    if (at <= end)
        kiln_put_u32(data + end + 8, kiln_crc(&checksums, kiln_span_of(data + at, end - at)));
}

static void mend_extent(kiln_byte *data, const clkiln_bundle *bundle, const kiln_byte *extent) {
    size_t at = kiln_u64(extent), size = kiln_u32(extent + 8), end = bundle->index_offset;
    if (at > end || size > end - at) return;
    kiln_put_u32(data + end + (extent - bundle->index.data) + 12,
                 kiln_crc(&checksums, kiln_span_of(data + at, size)));
}

/* Without this, nearly every mutation would stop at a checksum. */
static void mend_checksums(kiln_byte *data, size_t size) {
    mend_index(data, size);
    clkiln_bundle *bundle = clkiln_open_memory(data, size, NULL);
    for (size_t i = 0; i < clkiln_program_count(bundle); i++) {
        mend_extent(data, bundle, kiln_program_at(bundle, i) + KILN_KERNELS);
        mend_extent(data, bundle, kiln_program_at(bundle, i) + KILN_SIGNATURES);
    }
    for (size_t i = 0; bundle && i < bundle->image_count; i++)
        mend_extent(data, bundle, bundle->images + i * bundle->image_size + KILN_EXTENT);
    clkiln_close(bundle);
    mend_index(data, size);
}

static void finish(clkiln_report *report, const void *result) {
    if ((report->error == CL_SUCCESS) != (result != NULL)) abort();
    sink += strlen(report->text);
    clkiln_free_report(report);
}

static void use_program(const clkiln_bundle *bundle, const char *name, const char *variant) {
    clkiln_report report;
    size_t count;
    clkiln_kernel *kernels = clkiln_get_kernels(bundle, name, variant, &count, &report);
    for (clkiln_kernel *kernel = kernels; count--; kernel++)
        for (size_t i = 0; i < kernel->argument_count; i++)
            sink += strlen(kernel->name) + strlen(kernel->arguments[i].qualifiers);
    finish(&report, kernels);
    clkiln_free_kernels(kernels);
    sink += clkiln_sub_group_size(bundle, name, variant, devices[0]);
    const clkiln_value values[] = {clkiln_integer("W", -3), clkiln_real("G", 0.1)};
    for (int mode = 0; mode < 4; mode++) {
        clkiln_options options = {.program = name,
                                  .variant = variant,
                                  .key = key,
                                  .no_cache = 1,
                                  .max_image_size = 1 << 20,
                                  .public_key = mode == 2 ? public_key : NULL,
                                  .values = values,
                                  .value_count = mode == 3 ? 2 : 0};
        cl_program program = clkiln_load(contexts[mode == 1], bundle, &options, &report);
        finish(&report, program);
        if (program) clReleaseProgram(program);
    }
}

static void use(const uint8_t *data, size_t size) {
    clkiln_report report;
    clkiln_bundle *bundle = clkiln_open_memory(data, size, &report);
    finish(&report, bundle);
    use_program(bundle, NULL, NULL);
    for (size_t i = 1; i < clkiln_program_count(bundle) && i < 3; i++)
        use_program(bundle, clkiln_program_name(bundle, i),
                    i == 1 ? NULL : clkiln_program_variant(bundle, i));
    clkiln_close(bundle);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kiln_byte *mended = memcpy(malloc(size + !size), data, size);
    mend_checksums(mended, size);
    if (memcmp(mended, data, size) != 0) use(data, size);
    use(mended, size);
    free(mended);
    return 0;
}
