# Needs the headers of OpenCL, libsodium and libcurl. docs/protection.md shows it at work.
CFLAGS += -Wall -Wextra -I"$(shell clkiln sdk --include-dir)"
LDLIBS += -lOpenCL -lsodium -lcurl

licensed: licensed.c
