/* Binds what sodium.h and zstd.h declare. */

#define BIND(library, name) (*(void **)&name = find_symbol(library, #name))

static int sodium_status = -1;

static void open_sodium(void) {
    void *library = open_shipped_library(SODIUM_LIBRARY);
    int (*start)(void) = (int (*)(void))find_symbol(library, "sodium_init");
    if (start && BIND(library, crypto_generichash) && BIND(library, crypto_generichash_init) &&
        BIND(library, crypto_generichash_update) && BIND(library, crypto_generichash_final) &&
        BIND(library, crypto_sign_verify_detached) && BIND(library, randombytes_buf) &&
        BIND(library, crypto_aead_xchacha20poly1305_ietf_decrypt) &&
        BIND(library, crypto_aead_xchacha20poly1305_ietf_encrypt))
        sodium_status = start();
}

static int sodium_init(void) {
    static once_flag opened = ONCE_FLAG;
    once(&opened, open_sodium);
    return sodium_status;
}

static unsigned long long (*frame_size)(const void *, size_t);

static void open_zstd(void) {
    void *library = open_shipped_library(ZSTD_LIBRARY);
    if (BIND(library, ZSTD_decompress))
        *(void **)&frame_size = find_symbol(library, "ZSTD_getFrameContentSize");
}

static unsigned long long ZSTD_getFrameContentSize(const void *frame, size_t size) {
    static once_flag opened = ONCE_FLAG;
    once(&opened, open_zstd);
    return frame_size ? frame_size(frame, size) : 0;
}
