/* c_loader BUNDLE [NAME=VALUE...]: load with clkiln.h on all devices of the first platform, and
 * print what came of it as JSON. python_loader.py does the same with the other loader. */
#define CL_TARGET_OPENCL_VERSION 120
#define CLKILN_IMPLEMENTATION
#include <clkiln.h>

static char **arguments;
static int key_requests;

static const char *argument(const char *name) {
    for (char **at = arguments; *at; at++)
        if (!strncmp(*at, name, strlen(name)) && (*at)[strlen(name)] == '=')
            return *at + strlen(name) + 1;
    return NULL;
}

static int give_key(void *text, const unsigned char *key_id, unsigned char *key) {
    char id[2 * CLKILN_KEY_ID_SIZE + 1];
    for (int i = 0; i < CLKILN_KEY_ID_SIZE; i++) sprintf(id + 2 * i, "%02x", key_id[i]);
    key_requests++;
    return !strncmp(text, id, strlen(id)) && clkiln_parse_key((char *)text + strlen(id), key);
}

static void print_string(const char *text, size_t size) {
    putchar('"');
    for (size_t i = 0; i < size; i++)
        if (text[i] < ' ' || text[i] == '"' || text[i] == '\\') printf("\\u%04x", text[i] & 255);
        else putchar(text[i]);
    putchar('"');
}

#ifdef WITHOUT_CORE_IL /* linked straight to the fake driver, which runs nothing */
#define print_result(context, program, device)
#else
static void print_result(cl_context context, cl_program program, cl_device_id device) {
    cl_int result = -1;
    size_t one = 1;
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof result, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, argument("run"), NULL);
    clSetKernelArg(kernel, 0, sizeof out, &out);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL);
    printf("%d", result);
}
#endif

static void print_binary(cl_program program, cl_device_id device) {
    cl_device_id devices[16];
    size_t sizes[16], size;
    char *binaries[16];
    clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, devices, &size);
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL)) {
        printf("null");
        return;
    }
    for (size_t i = 0; i < size / sizeof *devices; i++) binaries[i] = malloc(sizes[i] + 1);
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, size, binaries, NULL);
    for (size_t i = 0; i < size / sizeof *devices; free(binaries[i++]))
        if (devices[i] == device) print_string(binaries[i], sizes[i]);
}

int main(int count, char **values) {
    cl_platform_id platforms[16];
    cl_device_id devices[16];
    cl_uint platform_count, device_count = 0, live = 0;
    unsigned char key[CLKILN_KEY_SIZE], public_key[CLKILN_KEY_SIZE];
    clkiln_options options = {0};
    clkiln_report report;
    if (count < 2 || clGetPlatformIDs(16, platforms, &platform_count)) return 2;
    arguments = values + 2;
    cl_device_type type = argument("gpu") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_ALL;
    for (cl_uint i = 0; i < platform_count && !device_count; i++)
        clGetDeviceIDs(platforms[i], type, 16, devices, &device_count);
    cl_context context = clCreateContext(NULL, device_count, devices, NULL, NULL, NULL);

    options.program = argument("program");
    options.variant = argument("variant");
    options.build_options = argument("options");
    options.no_compile = argument("no_compile") != NULL;
    options.no_cache = argument("no_cache") != NULL;
    options.cache_folder = argument("cache");
    if (argument("device"))
        options.devices = devices + atoi(argument("device")), options.device_count = 1;
    if (argument("max_image_size")) options.max_image_size = atoi(argument("max_image_size"));
    if (clkiln_parse_key(argument("key"), key)) options.key = key;
    if (clkiln_parse_key(argument("public_key"), public_key)) options.public_key = public_key;
    if ((options.key_callback_data = (void *)argument("key_by_id")))
        options.key_callback = give_key;

    clkiln_value late[16];
    options.values = late;
    for (char **at = arguments; *at; at++) { /* a late value's name is in capitals */
        if (**at < 'A' || **at > 'Z') continue;
        char *text = strchr(*at, '=');
        *text++ = 0;
        late[options.value_count++] = strpbrk(text, ".en") ? clkiln_real(*at, strtod(text, NULL))
                                      : *text == '-'
                                          ? clkiln_integer(*at, atoll(text))
                                          : clkiln_unsigned(*at, strtoull(text, NULL, 10));
    }

    clkiln_bundle *bundle = clkiln_open_file(values[1], &report);
    cl_program program = bundle ? clkiln_load(context, bundle, &options, &report) : NULL;
    clkiln_close(bundle);

    printf("{\"error\": \"%s\", \"text\": ", report.error ? clkiln_error_name(report.error) : "");
    print_string(report.text, strlen(report.text));
    printf(", \"choices\": [");
    for (clkiln_choice *choice = report.choices; choice < report.choices + report.choice_count;
         choice++) {
        printf("%s[\"%s\", %d, %d, ", choice == report.choices ? "" : ", ", choice->target,
               choice->compiled, choice->cached);
        if (argument("run")) print_result(context, program, choice->device);
        else if (argument("quiet")) printf("null");
        else print_binary(program, choice->device);
        printf("]");
    }
    if (program) clReleaseProgram(program);
    clGetPlatformInfo(*platforms, 0x7F00, sizeof live, &live, NULL);
    printf("], \"key_requests\": %d, \"live_objects\": %u}\n", key_requests, live);
    clkiln_free_report(&report);
    clReleaseContext(context);
    return 0;
}
