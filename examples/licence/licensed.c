/* Runs saxpy from an encrypted bundle, with the key from a licence service (`clkiln serve`).
 *
 *     CLKILN_TOKEN=... ./licensed URL NAME --file saxpy.clbin    the bundle came with the program
 *     CLKILN_TOKEN=... ./licensed URL NAME --target sm_90        fetch that image too
 *
 * CLKILN_CA_FILE names the authority to trust, where the system's do not know the service.
 */
#define CL_TARGET_OPENCL_VERSION 120
#define CLKILN_IMPLEMENTATION
#define CLKILN_SODIUM
#include <clkiln.h>

#include <curl/curl.h>

enum { COUNT = 8, MOST_BYTES = 128 << 20 };

typedef struct {
    CURL *curl;
    const char *url, *bundle;
} service;

typedef struct {
    char *data;
    size_t size, capacity; /* one byte more is allocated, for a final zero */
} answer;

static void fail(const char *step, const char *why)
{
    fprintf(stderr, "%s: %s\n", step, why);
    exit(1);
}

static void check(cl_int error, const char *step)
{
    if (error != CL_SUCCESS) fail(step, "OpenCL reported an error");
}

static size_t collect(char *bytes, size_t one, size_t count, void *user_data)
{
    answer *body = user_data;
    if (one * count > body->capacity - body->size) return 0;
    memcpy(body->data + body->size, bytes, one * count);
    body->size += one * count;
    return one * count;
}

/* Plain HTTP would show the token and the key to the network. */
static int is_on_this_machine(const char *url)
{
    CURLU *parsed = curl_url();
    char *host = NULL;
    if (!curl_url_set(parsed, CURLUPART_URL, url, 0)) curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    int local = host && (!strcmp(host, "127.0.0.1") || !strcmp(host, "[::1]") ||
                         !strcmp(host, "localhost"));
    curl_free(host);
    curl_url_cleanup(parsed);
    return local;
}

static service open_service(const char *url, const char *bundle, const char *token)
{
    service opened = {curl_easy_init(), url, bundle};
    int local = is_on_this_machine(url);
    if (!opened.curl) fail(url, "libcurl did not start");
    if (!local && strncmp(url, "https://", 8)) fail(url, "use https");
    if (local) curl_easy_setopt(opened.curl, CURLOPT_NOPROXY, "*");
    if (getenv("CLKILN_CA_FILE"))
        curl_easy_setopt(opened.curl, CURLOPT_CAINFO, getenv("CLKILN_CA_FILE"));
    curl_easy_setopt(opened.curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(opened.curl, CURLOPT_XOAUTH2_BEARER, token);
    curl_easy_setopt(opened.curl, CURLOPT_TIMEOUT, 60L);
    curl_easy_setopt(opened.curl, CURLOPT_WRITEFUNCTION, collect);
    return opened;
}

/* Gets URL/v1/bundles/NAME, then `route` as it is, then `value` escaped. */
static answer fetch(service *from, const char *route, const char *value, size_t capacity)
{
    char url[2048];
    char *name = curl_easy_escape(from->curl, from->bundle, 0);
    char *escaped = curl_easy_escape(from->curl, value, 0);
    answer body = {calloc(capacity + 1, 1), 0, capacity};
    long status = 0;
    if (!name || !escaped || !body.data) fail(from->url, "out of memory");
    if (snprintf(url, sizeof url, "%s/v1/bundles/%s%s%s", from->url, name, route, escaped) >=
        (int)sizeof url)
        fail(from->url, "the address is too long");
    curl_free(name);
    curl_free(escaped);
    curl_easy_setopt(from->curl, CURLOPT_URL, url);
    curl_easy_setopt(from->curl, CURLOPT_WRITEDATA, &body);
    CURLcode error = curl_easy_perform(from->curl);
    if (error) fail(from->url, curl_easy_strerror(error));
    curl_easy_getinfo(from->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status != 200) fail("the licence service refused", body.data);
    return body;
}

static int fetch_key(void *from, const unsigned char *key_id, unsigned char *key)
{
    char id[2 * CLKILN_KEY_ID_SIZE + 1];
    sodium_bin2hex(id, sizeof id, key_id, CLKILN_KEY_ID_SIZE);
    answer text = fetch(from, "/keys/", id, 1024);
    int parsed = clkiln_parse_key(text.data, key);
    sodium_memzero(text.data, text.size);
    free(text.data);
    return parsed;
}

static void run_saxpy(cl_context context, cl_device_id device, cl_program program)
{
    float a = 2, x[COUNT] = {0, 1, 2, 3, 4, 5, 6, 7}, y[COUNT] = {1, 1, 1, 1, 1, 1, 1, 1};
    size_t count = COUNT;
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_kernel kernel = clCreateKernel(program, "saxpy", NULL);
    cl_mem xs = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
    cl_mem ys = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof y, y, NULL);
    check(clSetKernelArg(kernel, 0, sizeof a, &a), "the argument a");
    check(clSetKernelArg(kernel, 1, sizeof xs, &xs), "the argument x");
    check(clSetKernelArg(kernel, 2, sizeof ys, &ys), "the argument y");
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL), "the launch");
    check(clEnqueueReadBuffer(queue, ys, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL), "the read");
    for (int i = 0; i < COUNT; i++) printf("%g%c", y[i], i + 1 < COUNT ? ' ' : '\n');
    clReleaseMemObject(xs);
    clReleaseMemObject(ys);
    clReleaseKernel(kernel);
    clReleaseCommandQueue(queue);
}

int main(int count, char **arguments)
{
    const char *token = getenv("CLKILN_TOKEN");
    int from_file = count == 5 && !strcmp(arguments[3], "--file");
    if (!token || !(from_file || (count == 5 && !strcmp(arguments[3], "--target")))) {
        fprintf(stderr, "usage: CLKILN_TOKEN=... licensed URL NAME --file FILE | --target NAME\n");
        return 2;
    }
    curl_global_init(CURL_GLOBAL_DEFAULT);
    service licences = open_service(arguments[1], arguments[2], token);

    cl_platform_id platform;
    cl_device_id device;
    cl_int error;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error, "clCreateContext");

    answer fetched = {0};
    clkiln_report report;
    clkiln_options options = {0};
    options.key_callback = fetch_key;
    options.key_callback_data = &licences;
    if (!from_file) fetched = fetch(&licences, "?target=", arguments[4], MOST_BYTES);
    clkiln_bundle *bundle = from_file ? clkiln_open_file(arguments[4], &report)
                                      : clkiln_open_memory(fetched.data, fetched.size, &report);
    cl_program program = bundle ? clkiln_load(context, bundle, &options, &report) : NULL;
    if (!program) fail("loading", report.text);
    clkiln_free_report(&report);
    clkiln_close(bundle);
    free(fetched.data);
    curl_easy_cleanup(licences.curl);

    run_saxpy(context, device, program);
    clReleaseProgram(program);
    clReleaseContext(context);
    return 0;
}
