/* What the interposer needs of the operating system, beyond what clkiln.h has. */

#ifdef _WIN32

/* A large frame calls this to touch each of its pages in turn. The toolchain has no libgcc. */
__attribute__((naked)) void ___chkstk_ms(void) {
    __asm__("push %rcx; push %rax; lea 24(%rsp), %rcx\n"
            "1: sub $4096, %rcx; test %rcx, (%rcx); sub $4096, %rax; ja 1b\n"
            "pop %rax; pop %rcx; ret");
}

static SRWLOCK mutex = SRWLOCK_INIT;
static void lock(void) { AcquireSRWLockExclusive(&mutex); }
static void unlock(void) { ReleaseSRWLockExclusive(&mutex); }

static void yield(void) { Sleep(1); }

static double seconds_now(void) {
    LARGE_INTEGER ticks, each_second;
    QueryPerformanceCounter(&ticks), QueryPerformanceFrequency(&each_second);
    return (double)ticks.QuadPart / (double)each_second.QuadPart;
}

typedef INIT_ONCE once_flag;
#define ONCE_FLAG INIT_ONCE_STATIC_INIT

static BOOL CALLBACK call_once(INIT_ONCE *flag, void *function, void **unused) {
    ((void (*)(void))function)();
    return TRUE;
}

static void once(once_flag *flag, void (*function)(void)) {
    InitOnceExecuteOnce(flag, call_once, (void *)function, NULL);
}

static void *open_library(const char *path) {
    kiln_wide wide;
    return LoadLibraryExW(kiln_widen(path, &wide), NULL, 0);
}

static void *find_symbol(void *library, const char *name) {
    return library ? (void *)GetProcAddress(library, name) : NULL;
}

static void add_wide(kiln_buffer *buffer, const wchar_t *text) {
    char narrow[4096] = "";
    WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, sizeof narrow, NULL, NULL);
    kiln_add(buffer, kiln_span_of_text(narrow));
}

static void add_own_path(kiln_buffer *path) {
    extern IMAGE_DOS_HEADER __ImageBase;
    kiln_wide wide = {0};
    GetModuleFileNameW((HMODULE)&__ImageBase, wide.text, 2047);
    add_wide(path, wide.text);
}

static void add_current_folder(kiln_buffer *path) {
    kiln_wide wide = {0};
    GetCurrentDirectoryW(2047, wide.text);
    add_wide(path, wide.text);
}

static void *open_system_loader(void) {
    kiln_wide wide = {0};
    GetSystemDirectoryW(wide.text, 2000);
    return LoadLibraryW(wcscat(wide.text, L"\\OpenCL.dll"));
}

static int is_separator(char c) { return c == '/' || c == '\\'; }

static int is_absolute(kiln_span path) {
    return path.size && (is_separator(path.data[0]) || (path.size > 1 && path.data[1] == ':'));
}

enum { NOTHING, A_FILE, A_FOLDER };

static int what_is_at(const char *path) {
    kiln_wide wide;
    DWORD attributes = GetFileAttributesW(kiln_widen(path, &wide));
    if (attributes == INVALID_FILE_ATTRIBUTES) return NOTHING;
    return attributes & FILE_ATTRIBUTE_DIRECTORY ? A_FOLDER : A_FILE;
}

static void append_to_file(const char *path, kiln_span bytes) {
    kiln_wide wide;
    DWORD written;
    HANDLE file = CreateFileW(kiln_widen(path, &wide), FILE_APPEND_DATA,
                              FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_ALWAYS, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return;
    WriteFile(file, bytes.data, (DWORD)bytes.size, &written, NULL);
    CloseHandle(file);
}

/* `clkiln record` and `exec --compile` run on Linux alone. */
static int exchange(const char *address, kiln_span question, kiln_buffer *reply) { return 0; }

static const char SODIUM_LIBRARY[] = "libsodium.dll", ZSTD_LIBRARY[] = "zstd.dll";

#else

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

static void yield(void) { usleep(1000); }

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define once_flag pthread_once_t
#define ONCE_FLAG PTHREAD_ONCE_INIT
static void once(once_flag *flag, void (*function)(void)) { pthread_once(flag, function); }

static void *open_library(const char *path) { return dlopen(path, RTLD_LAZY | RTLD_LOCAL); }

static void *find_symbol(void *library, const char *name) {
    return library ? dlsym(library, name) : NULL;
}

static void add_own_path(kiln_buffer *path) {
    Dl_info own;
    char *real = dladdr(&mutex, &own) ? realpath(own.dli_fname, NULL) : NULL;
    kiln_add(path, kiln_span_of_text(real));
    free(real);
}

static void add_current_folder(kiln_buffer *path) {
    char folder[4096];
    kiln_add(path, kiln_span_of_text(getcwd(folder, sizeof folder)));
}

static int add_if_loader(struct dl_phdr_info *object, size_t size, void *paths) {
    const char *name = strrchr(object->dlpi_name, '/');
    if (name && strncmp(name, "/libOpenCL", 10) == 0) kiln_print(paths, "%s:", object->dlpi_name);
    return 0;
}

/* The cache has a header of 48 bytes, and then entries with the offsets of a name and a path. */
static void add_cached_loaders(kiln_buffer *paths) {
    enum { COUNT = 20, ENTRIES = 48, ENTRY_SIZE = 24, NAME = 4, PATH = 8 };
    kiln_span file;
    if (kiln_map("/etc/ld.so.cache", &file)) return;
    const kiln_byte *cache = memmem(file.data, file.size, "glibc-ld.so.cache1.1", COUNT);
    for (size_t i = 0; cache && i < kiln_u32(cache + COUNT); i++) {
        const kiln_byte *entry = cache + ENTRIES + i * ENTRY_SIZE;
        if (strcmp((const char *)cache + kiln_u32(entry + NAME), "libOpenCL.so.1") == 0)
            kiln_print(paths, "%s:", cache + kiln_u32(entry + PATH));
    }
    kiln_unmap(file);
}

/* The program's own folders and LD_LIBRARY_PATH, then the cache, then the system's folders. */
static void add_searched_loaders(kiln_buffer *paths) {
    Dl_serinfo size, *search = NULL;
    void *program = dlopen(NULL, RTLD_LAZY);
    if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0 && (search = malloc(size.dls_size))) {
        *search = size;
        dlinfo(program, RTLD_DI_SERINFO, search);
    }
    const Dl_serpath *folders = search ? search->dls_serpath : NULL;
    unsigned count = search ? search->dls_cnt : 0, first_default = count;
    while (first_default && strncmp(folders[--first_default].dls_name, "/lib", 4) != 0) continue;
    while (first_default > 1 && strncmp(folders[first_default - 2].dls_name, "/lib", 4) == 0)
        first_default -= 2; /* they come in pairs: /lib... and /usr/lib... */
    for (unsigned i = 0; i < count; i++) {
        if (i == first_default) add_cached_loaders(paths);
        kiln_print(paths, "%s/libOpenCL.so.1:", folders[i].dls_name);
    }
    free(search);
}

/* By its name, the dynamic linker would find this library. So search as it does, by path. */
static void *open_system_loader(void) {
    kiln_buffer paths = kiln_empty_buffer();
    dl_iterate_phdr(add_if_loader, &paths); /* such as the one in PyOpenCL's wheel */
    add_searched_loaders(&paths);
    void *found = NULL;
    char *rest = (char *)paths.data;
    for (char *path; !found && (path = strsep(&rest, ":")) && *path;) {
        found = open_library(path);
        if (find_symbol(found, "clkiln_interposer")) found = NULL;
    }
    kiln_free(&paths);
    return found;
}

static int is_separator(char c) { return c == '/'; }

static int is_absolute(kiln_span path) { return path.size && path.data[0] == '/'; }

enum { NOTHING, A_FILE, A_FOLDER };

static int what_is_at(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return NOTHING;
    return S_ISDIR(status.st_mode) ? A_FOLDER : S_ISREG(status.st_mode) ? A_FILE : NOTHING;
}

/* In one write, so that the lines of several processes do not mix. */
static void append_to_file(const char *path, kiln_span bytes) {
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return;
    while (write(file, bytes.data, bytes.size) < 0 && errno == EINTR) continue;
    close(file);
}

/* Sends a question to a socket, and reads up to the end of the reply. */
static int exchange(const char *address, kiln_span question, kiln_buffer *reply) {
    struct sockaddr_un server = {.sun_family = AF_UNIX};
    snprintf(server.sun_path, sizeof server.sun_path, "%s", address);
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int ok = link >= 0 && connect(link, (struct sockaddr *)&server, sizeof server) == 0;
    while (ok && question.size) {
        ssize_t sent = send(link, question.data, question.size, MSG_NOSIGNAL);
        ok = sent >= 0 ? kiln_skip(&question, (size_t)sent) : errno == EINTR;
    }
    ok = ok && shutdown(link, SHUT_WR) == 0;
    for (ssize_t got = 1; ok && got;) {
        char part[1 << 14];
        got = recv(link, part, sizeof part, 0);
        ok = got >= 0 ? kiln_add(reply, kiln_span_of(part, (size_t)got)) : errno == EINTR;
    }
    if (link >= 0) close(link);
    return ok;
}

static const char SODIUM_LIBRARY[] = "libsodium.so.26", ZSTD_LIBRARY[] = "libzstd.so.1";

#endif

/* The libraries that ship beside this one are in a folder of their own, off any search path. */
static void *open_shipped_library(const char *name) {
    kiln_buffer path = kiln_empty_buffer();
    add_own_path(&path);
    while (path.size && !is_separator((char)path.data[path.size - 1])) path.size--;
    kiln_print(&path, "clkiln-libraries/%s", name);
    void *library = open_library(kiln_text(&path));
    if (!library) fprintf(stderr, "clkiln: this bundle needs %s\n", kiln_text(&path));
    kiln_free(&path);
    return library;
}
