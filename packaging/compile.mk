# How C is compiled and linked. Objects depend on this file and not on the Makefile, so only an edit
# here compiles everything again.

CFLAGS ?= -O2 -g
SANITIZE ?=
WERROR ?=
# Such as ccache. It is not part of CC, which tiletune itself reads when the tests run it.
COMPILER_CACHE ?=

LIBRARIES := icu-uc jansson libarchive libcurl libmicrohttpd libpq libseccomp libsodium libzmq zlib
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
INSTRUMENT := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)

# Errors are left to the target `libraries`: `make demo` starts where these are not installed yet.
LIBRARY_INCLUDES := $(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null | sed 's/-I/-isystem /g')
DIALECT = -std=c11 -D_GNU_SOURCE -I. $(LIBRARY_INCLUDES)

# The same objects go into the program and into the shared library of the Python package.
POSITION := -fPIC -fno-semantic-interposition

# core/device/element.h reads and writes elements of every type through integer pointers.
ALIASING = -fno-strict-aliasing
COMPILE = $(COMPILER_CACHE) $(CC) $(DIALECT) $(ALIASING) $(CPPFLAGS) $(POSITION) $(WARNINGS) $(INSTRUMENT) $(CFLAGS)
LINK = $(CC) $(INSTRUMENT) $(LDFLAGS) -o $@ $^ $(shell pkg-config --libs $(LIBRARIES)) -ldl -lm -pthread
