#ifndef _WIN32
#include "host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <link.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

void lock(mutex *held) { pthread_mutex_lock(held); }
void unlock(mutex *held) { pthread_mutex_unlock(held); }

uintptr_t this_thread(void) { return (uintptr_t)pthread_self(); }

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void once(first_time *flag, void (*function)(void)) { pthread_once(flag, function); }

int is_loaded(const char *library) {
    void *found = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    return found && !dlclose(found);
}

void *open_library(const char *path) { return dlopen(path, RTLD_LAZY | RTLD_LOCAL); }

void *find_symbol(void *library, const char *name) { return library ? dlsym(library, name) : NULL; }

void keep_loaded(const void *address) {
    Dl_info found;
    if (dladdr(address, &found)) dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static char own_path[4096];

/* As it is loaded, since its name may start at a folder that the application then leaves. */
__attribute__((constructor)) static void find_own_path(void) {
    Dl_info own;
    struct link_map *object;
    if (!*own_path && dladdr1(&below, &own, (void **)&object, RTLD_DL_LINKMAP) &&
        !realpath(*object->l_name ? object->l_name : "/proc/self/exe", own_path))
        *own_path = 0;
}

void add_own_path(kiln_buffer *path) {
    find_own_path(); /* another library's constructor may use OpenCL first */
    kiln_add(path, kiln_span_of_text(own_path));
}

void add_current_folder(kiln_buffer *path) {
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
void *open_system_loader(void) {
    kiln_buffer paths = kiln_empty_buffer();
    dl_iterate_phdr(add_if_loader, &paths); /* such as the one in PyOpenCL's wheel */
    add_searched_loaders(&paths);
    void *found = NULL;
    char *rest = (char *)paths.data;
    for (char *path; !found && (path = strsep(&rest, ":")) && *path;) {
        found = open_library(path);
        if (find_symbol(found, "clkiln_interposer") || !find_symbol(found, "clGetPlatformIDs"))
            found = NULL;
    }
    kiln_free(&paths);
    return found;
}

int is_separator(char c) { return c == '/'; }

int is_absolute(kiln_span path) { return path.size && path.data[0] == '/'; }

int what_is_at(const char *path, file_id *id) {
    struct stat status;
    if (stat(path, &status) != 0) return NOTHING;
    *id = (file_id){status.st_dev, status.st_ino};
    return S_ISDIR(status.st_mode) ? A_FOLDER : S_ISREG(status.st_mode) ? A_FILE : NOTHING;
}

/* In one write, so that the lines of several processes do not mix. */
void append_to_file(const char *path, kiln_span bytes) {
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return;
    while (write(file, bytes.data, bytes.size) < 0 && errno == EINTR) continue;
    close(file);
}

/* The C library's own: bash has another, which must not be called before its `main`. */
void set_variable(const char *name, const char *value) {
    ((__typeof__(setenv) *)dlsym(RTLD_NEXT, "setenv"))(name, value, 1);
}

static kiln_buffer scratch_folder;
static pid_t scratch_owner;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    return remove(path), 0;
}

__attribute__((destructor)) static void remove_scratch_folder(void) {
    if (scratch_owner == getpid())
        nftw(kiln_text(&scratch_folder), remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void set_to_scratch_folder(const char *name) {
    if (!kiln_add_variable(&scratch_folder, "TMPDIR")) kiln_print(&scratch_folder, "/tmp");
    kiln_print(&scratch_folder, "/clkiln-XXXXXX");
    if (scratch_folder.bad || !mkdtemp((char *)scratch_folder.data)) return;
    scratch_owner = getpid();
    set_variable(name, kiln_text(&scratch_folder));
}

int exchange(const char *address, kiln_span question, kiln_buffer *reply) {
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

#endif
