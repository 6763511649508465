# make            build/tiletune
# make demo       tune attention for about a minute, and use the header
# make test       the tests that need no GPU;  make test-gpu: those that need one
# make lint       formatting, static analysis and types;  make format mends the first
# make install    under PREFIX (/usr/local), within DESTDIR;  make uninstall
# make deb        a package for this Debian or Ubuntu
# make bundle     one archive that runs on a node with nothing installed but CUDA

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
SANITIZE ?=
WERROR ?=
CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js
JOBS := $(shell nproc)

LIBRARIES := jansson libcurl libmicrohttpd libpq libsodium libzmq zlib
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
# Expanded late, so that `make demo` can start where the libraries are not installed yet.
DIALECT = -std=c11 -D_GNU_SOURCE -I. $(shell pkg-config --cflags $(LIBRARIES) | sed 's/-I/-isystem /g')
INSTRUMENT := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LINK = $(CC) $(INSTRUMENT) $(LDFLAGS) -o $@ $^ $(shell pkg-config --libs $(LIBRARIES)) -ldl -lm -pthread

SOURCES := $(wildcard core/*.c core/*/*.c search/*.c db/*.c workers/*.c workers/*/*.c export/*.c export/*/*.c \
                      web/*.c web/*/*.c tuner/*.c tuner/*/*.c)
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
TEST_SOURCES := $(wildcard tests/*/*_test.c)
object = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))
ALL_TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(TEST_SOURCES))
GPU_TESTS := $(filter $(BUILD)/tests/gpu/%,$(ALL_TESTS))
TESTS := $(filter-out $(GPU_TESTS),$(ALL_TESTS)) tests/browser/run.py

.PHONY: all libraries demo test test-gpu test-programs test-installed lint format install uninstall deb bundle clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/tiletune $(BUILD)/tiletune-config.cmake $(BUILD)/tiletune.1

$(BUILD)/tiletune.1: $(BUILD)/tiletune
	@$< internal manual >$@

# So that the build folder serves as a CMake prefix.
$(BUILD)/tiletune-config.cmake: packaging/cmake/tiletune-config.cmake
	@mkdir -p $(@D)
	@cp $< $@

libraries:
	@pkg-config --exists $(LIBRARIES) || { \
	    echo "Some of $(LIBRARIES) are missing; packaging/install-packages.sh installs them." >&2; false; }

$(BUILD)/tiletune: $(call object,tuner/main.c) $(BUILD)/libtiletune.a
	@echo "link $@"
	@$(LINK)

$(BUILD)/libtiletune.a: $(call object,$(filter-out tuner/main.c,$(SOURCES)))
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/objects/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) $(DIALECT) $(CPPFLAGS) $(WARNINGS) $(INSTRUMENT) $(CFLAGS) -MMD -MP -c $< -o $@

# EMBEDDED: the files that sources take in through core/embed.h.
$(call object,db/migrate.c): $(wildcard db/migrations/*.sql)
$(call object,$(wildcard web/*.c)): $(wildcard web/*.json)
$(call object,tuner/command_schema.c): docs/spec.schema.json
$(call object,tuner/help/manual_page.c): tuner/help/manual_page_end.roff
$(call object,workers/host/build.c): workers/host/tiletune_host.h
$(call object,workers/python/interpreter.c): $(wildcard workers/python/*.py)
$(call object,workers/cuda/gpu.c): workers/cuda/helpers.cu
$(call object,$(wildcard export/*.c export/*/*.c)): $(wildcard export/templates/*)

# The folders are listed too, so that a file that is added or removed is noticed.
find_dashboard = $(shell find web -path 'web/dashboard*' ! -name '.*' ! -name '*~' $(1) | LC_ALL=C sort)
$(call object,web/assets.c): $(call find_dashboard) $(CHART_JS)
$(call object,web/assets.c) tidy/web/assets.c: DIALECT += -DCHART_JS='"$(CHART_JS)"' \
    -DDASHBOARD_FILES='"$(foreach file,$(call find_dashboard,-type f),,$(file:web/%=%))"'

$(CHART_JS):
	@test -f $@ || { echo "Chart.js is not at $@; packaging/install-packages.sh installs libjs-chart.js," \
	    "or CHART_JS=FILE names a copy of version 3's chart.min.js." >&2; false; }

$(BUILD)/tests/%: $(call object,tests/%.c $(SUPPORT_SOURCES)) $(BUILD)/libtiletune.a
	@mkdir -p $(@D)
	@$(LINK) -lcmocka

$(BUILD)/tests/saboteur.so: tests/fixtures/saboteur.c
	@mkdir -p $(@D)
	@$(CC) -D_GNU_SOURCE $(WARNINGS) -shared -fPIC -o $@ $<

$(BUILD)/fill-database: $(call object,bench/synthetic/fill.c) $(BUILD)/libtiletune.a
	@$(LINK)

test-programs: all $(BUILD)/fill-database $(ALL_TESTS) $(BUILD)/tests/saboteur.so

demo:
	@packaging/install-packages.sh
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@examples/demo.sh $(BUILD)

test test-gpu:
	@packaging/install-packages.sh test $(if $(filter test,$@),browser)
	@$(MAKE) --no-print-directory -j$(JOBS) test-programs
	@tests/run.sh $(BUILD)/tiletune $(if $(filter test,$@),$(TESTS),$(GPU_TESTS))

test-installed: deb bundle
	@tests/installed.sh $(BUILD)

install: all
	@packaging/install.sh $(BUILD) "$(DESTDIR)" "$(PREFIX)"

uninstall:
	@packaging/install.sh --remove "$(DESTDIR)" "$(PREFIX)"

deb:
	@packaging/install-packages.sh deb
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@packaging/deb.sh $(BUILD)

bundle:
	@packaging/install-packages.sh bundle
	@$(MAKE) --no-print-directory -j$(JOBS) all $(GPU_TESTS) $(BUILD)/tests/saboteur.so
	@packaging/bundle.sh $(BUILD) $(GPU_TESTS)

FORMATTED = $(shell find core search db workers export web tuner kernels tests examples bench \
                -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp' | grep -v ^export/templates/)
TIDIED := bench/synthetic/fill.c $(SOURCES) $(SUPPORT_SOURCES) $(TEST_SOURCES)

lint: $(addprefix tidy/,$(TIDIED))
	clang-format --dry-run --Werror $(FORMATTED)
	shellcheck .ci/run packaging/*.sh packaging/completion/*.bash tests/*.sh examples/*.sh
	ruff check .
	ruff format --check .
	mypy
	biome ci --error-on-warnings

tidy/%:
	@echo "clang-tidy $*"
	@clang-tidy --quiet $* -- $(DIALECT) 2>&1 | { ! grep -v 'warnings\? generated'; }

format:
	clang-format -i $(FORMATTED)
	ruff format .
	biome check --write

clean:
	rm -rf $(BUILD)

-include tests/fuzz/fuzz.mk
-include $(patsubst %.o,%.d,$(call object,$(TIDIED)))
