/* api_user BUNDLE: the parts of the API that tests/runtime/c_loader.c leaves out. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

static int allocations_until_failure; /* 0 for never */
#define FAILS (allocations_until_failure && !--allocations_until_failure)
#define calloc(count, size) (FAILS ? NULL : calloc(count, size))
#define realloc(memory, size) (FAILS ? NULL : realloc(memory, size))

#define CL_TARGET_OPENCL_VERSION 300
#define CLKILN_IMPLEMENTATION
#include <clkiln.h>

static cl_context context;
static clkiln_bundle *bundle;

static void *load_often(void *number) {
    for (int i = 0; i < 20; i++) {
        char defines[32], binary[64] = "", *pointer = binary, expected[64];
        clkiln_options options = {.build_options = defines};
        clkiln_report report;
        sprintf(defines, "-DN=%d", (*(int *)number + i) % 5);
        cl_program program = clkiln_load(context, bundle, &options, &report);
        assert(program &&
               !clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof pointer, &pointer, NULL));
        sprintf(expected, "compiled(<source>|%s|gfx1100)", defines);
        assert(!strcmp(binary, expected) && !strcmp(report.choices->kind, "source"));
        clkiln_free_report(&report);
        clReleaseProgram(program);
    }
    return NULL;
}

static void load_in_threads(void) {
    pthread_t threads[8];
    int numbers[8];
    for (int i = 0; i < 8; i++)
        numbers[i] = i, pthread_create(&threads[i], NULL, load_often, &numbers[i]);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
}

static void load_the_short_way(const char *path) {
    static char memory[4096];
    cl_int error;
    FILE *file = fopen(path, "rb");
    size_t size = fread(memory + 1, 1, sizeof memory - 1, file); /* at an odd address */
    fclose(file);
    assert(!clReleaseProgram(clkiln_load_file(context, path, "app", NULL)));
    assert(!clReleaseProgram(clkiln_load_memory(context, memory + 1, size, NULL, &error)) &&
           !error);
    assert(!clkiln_load_file(context, path, "no", &error) && error == CLKILN_NO_SUCH_PROGRAM);
    assert(!clkiln_load_file(context, "", NULL, &error) && error == CLKILN_CANNOT_READ);
    assert(!clkiln_load_file(context, NULL, NULL, &error) && error == CL_INVALID_VALUE);
    assert(!clkiln_load_file(NULL, path, NULL, &error) && error == CL_INVALID_CONTEXT);
    for (size_t cut = 1; cut < size; cut++)
        assert(!clkiln_load_memory(context, memory + 1, cut, NULL, &error) &&
               error == CLKILN_DAMAGED);
}

/* Fails each allocation of a load in turn. */
static void run_out_of_memory(const char *path) {
    int failures = 0;
    for (int nth = 1; nth <= 100; nth++) {
        char defines[32];
        clkiln_options options = {.build_options = defines};
        clkiln_report report;
        sprintf(defines, "-DFRESH=%d", nth);
        allocations_until_failure = nth;
        clkiln_bundle *opened = clkiln_open_file(path, &report);
        cl_program program = opened ? clkiln_load(context, opened, &options, &report) : NULL;
        assert(!program == (report.error != CL_SUCCESS) && report.text);
        if (program) clReleaseProgram(program);
        failures += report.error == CL_OUT_OF_HOST_MEMORY;
        clkiln_free_report(&report);
        clkiln_close(opened);
    }
    allocations_until_failure = 0;
    assert(failures > 5);
}

static void refuse_bad_arguments(void) {
    clkiln_report report;
    cl_device_id stranger = NULL;
    clkiln_options options = {.devices = &stranger, .device_count = 1};
    unsigned char key[CLKILN_KEY_SIZE];
    assert(!clkiln_load(context, bundle, &options, &report) && report.error == CL_INVALID_VALUE);
    clkiln_free_report(&report);
    clkiln_free_report(&report);
    assert(!clkiln_load(context, NULL, NULL, NULL) &&
           !clkiln_get_kernels(NULL, NULL, NULL, NULL, NULL));
    assert(!clkiln_program_name(bundle, 1));
#define HEX "00010203040506070809aAbBcCdDeEfF000102030405060708090a0b0c0d0e0f"
    assert(clkiln_parse_key("\357\273\277clkiln-encryption-key:" HEX "\r\n", key));
    assert(key[1] == 1 && key[10] == 0xAA && key[15] == 0xFF && key[31] == 15);
    assert(!clkiln_parse_key("clkiln-signing-key:" HEX, key) && !clkiln_parse_key(HEX "0", key));
}

static void print_kernels(void) {
    size_t count;
    printf("%zu %s '%s'\n", clkiln_program_count(bundle), clkiln_program_name(bundle, 0),
           clkiln_program_variant(bundle, 0));
    clkiln_kernel *kernels = clkiln_get_kernels(bundle, NULL, NULL, &count, NULL);
    clkiln_close(bundle); /* the table outlives it */
    for (const clkiln_kernel *k = kernels; k < kernels + count; k++) {
        const size_t *size = k->required_work_group_size;
        printf("%s %zu %zu %zu\n", k->name, size[0], size[1], size[2]);
        for (const clkiln_argument *a = k->arguments; a < k->arguments + k->argument_count; a++)
            printf("  %s,%s,%s,%s,%s,%s,%zu\n", a->name, a->type_name, a->kind, a->address_space,
                   a->access, a->qualifiers, a->size);
    }
    clkiln_free_kernels(kernels);
}

int main(int count, char **values) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    bundle = clkiln_open_file(values[1], NULL);
    load_in_threads();
    load_the_short_way(values[1]);
    run_out_of_memory(values[1]);
    refuse_bad_arguments();
    print_kernels();
    return clReleaseContext(context);
}
