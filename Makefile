# make            build/tiletune
# make demo       tune attention for about a minute, and use the header
# make test       the tests that need no GPU;  make test-gpu: those that need one
# make lint       formatting, static analysis and types;  make format mends the first
# make install    under PREFIX (/usr/local), within DESTDIR;  make uninstall
# make deb        a package for this Debian or Ubuntu
# make wheel      the Python package, with the program, its libraries and PostgreSQL
# make bundle     one archive that runs on a node with nothing installed but CUDA

BUILD ?= build
PREFIX ?= /usr/local
CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js
JOBS := $(shell nproc)
# Tests spend much of their time waiting for processes, so more run at once than there are cores.
TEST_JOBS ?= $(shell expr $(JOBS) + 2)
# What the checks keep between runs and checkouts. Root's is where the user nobody can reach it.
CHECK_CACHE ?= $(if $(filter 0,$(shell id -u)),/var/cache,$(HOME)/.cache)/tiletune-checks

include packaging/compile.mk

files = $(sort $(shell find $(1) -name '$(2)' ! -name '.*'))
SOURCE_FOLDERS := core db export runtime search tuner web workers
SOURCES := $(call files,$(SOURCE_FOLDERS),*.c)
SUPPORT_SOURCES := $(call files,tests/support,*.c)
TEST_SOURCES := $(call files,tests,*_test.c)
object = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))
ALL_TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(TEST_SOURCES))
GPU_TESTS := $(filter $(BUILD)/tests/gpu/%,$(ALL_TESTS))
# The long ones start first, so that the run does not end with one of them alone.
LONG_TESTS := $(foreach folder,workers fleet e2e,$(filter $(BUILD)/tests/$(folder)/%,$(ALL_TESTS)))
TESTS := tests/python/run.py tests/browser/run.py $(LONG_TESTS) $(filter-out $(GPU_TESTS) $(LONG_TESTS),$(ALL_TESTS))

.PHONY: all libraries demo test test-gpu test-programs test-installed lint format check-cache \
        install uninstall deb wheel wheel-root bundle clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/tiletune $(BUILD)/tiletune-config.cmake $(BUILD)/tiletune.1 $(BUILD)/openapi.json \
     $(BUILD)/libtiletune-runtime.so

$(BUILD)/tiletune.1: $(BUILD)/tiletune
	@$< internal manual >$@

$(BUILD)/openapi.json: $(BUILD)/tiletune
	@$< internal openapi >$@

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

# It exports only what api.c defines.
$(BUILD)/libtiletune-runtime.so: $(call object,runtime/api.c) $(BUILD)/libtiletune.a
	@echo "link $@"
	@$(LINK)
$(BUILD)/libtiletune-runtime.so: private override LDFLAGS += -shared -Wl,--as-needed,--exclude-libs,ALL

$(BUILD)/libtiletune.a: $(call object,$(filter-out tuner/main.c,$(SOURCES)))
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/objects/%.o: %.c packaging/compile.mk | libraries
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

# The compiler does not report the files that EMBED_TEXT takes in. Each word here is SOURCE:FILE.
EMBEDDED := $(shell grep -HzoP 'EMBED_TEXT\x28\w+,\s*"\K[^"]+' $(SOURCES) | tr '\0' ' ')
$(foreach pair,$(EMBEDDED),$(eval $(BUILD)/objects/$(subst .c:,.o:,$(pair))))

# The folders are listed too, so that a file that is added or removed is noticed.
find_dashboard = $(shell find web -path 'web/dashboard*' ! -name '.*' ! -name '*~' $(1) | LC_ALL=C sort)
ASSETS := $(filter web/%assets.c,$(SOURCES))
$(call object,$(ASSETS)): $(call find_dashboard) $(CHART_JS)
$(call object,$(ASSETS)) tidy/$(ASSETS): DIALECT += -DCHART_JS='"$(CHART_JS)"' \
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

$(BUILD)/search-runs: $(call object,bench/search_runs/runs.c) $(BUILD)/libtiletune.a
	@$(LINK)

test-programs: all $(BUILD)/fill-database $(BUILD)/search-runs $(ALL_TESTS) $(BUILD)/tests/saboteur.so

demo:
	@packaging/install-packages.sh
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@examples/demo.sh $(BUILD)

test test-gpu:
	@packaging/install-packages.sh test $(if $(filter test,$@),browser)
	@$(MAKE) --no-print-directory -j$(JOBS) test-programs
	@tests/run.sh $(if $(filter test,$@),-j $(TEST_JOBS) $(BUILD)/tiletune $(TESTS),$(BUILD)/tiletune $(GPU_TESTS))

test-installed: deb bundle wheel
	@tests/installed.sh $(BUILD)

install: all
	@packaging/install.sh $(BUILD) "$(DESTDIR)" "$(PREFIX)"

uninstall:
	@packaging/install.sh --remove "$(DESTDIR)" "$(PREFIX)"

deb:
	@packaging/install-packages.sh deb
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@packaging/deb.sh $(BUILD)

wheel:
	@packaging/install-packages.sh wheel
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@packaging/wheel.sh $(BUILD) $(CHECK_CACHE)

# For the wheel's build hook.
wheel-root: all
	@packaging/wheel-root.sh $(BUILD)

bundle:
	@packaging/install-packages.sh bundle
	@$(MAKE) --no-print-directory -j$(JOBS) all $(GPU_TESTS) $(BUILD)/tests/saboteur.so
	@packaging/bundle.sh $(BUILD) $(GPU_TESTS)

FORMATTED = $(shell find $(SOURCE_FOLDERS) kernels tests examples bench \
                -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp' | grep -v ^export/templates/)
TIDIED := bench/synthetic/fill.c bench/search_runs/runs.c $(SOURCES) $(SUPPORT_SOURCES) $(TEST_SOURCES)

lint: $(addprefix tidy/,$(TIDIED))
	clang-format --dry-run --Werror $(FORMATTED)
	python3 tests/layers.py
	shellcheck -x .ci/run $(call files,.ci packaging tests,*.sh) packaging/completion/*.bash examples/*.sh
	ruff check .
	ruff format --check .
	mypy
	biome ci --error-on-warnings

tidy/%:
	@tests/tidy.sh $(CHECK_CACHE)/tidy $* $(DIALECT)

check-cache:
	@echo $(CHECK_CACHE)

format:
	clang-format -i $(FORMATTED)
	ruff format .
	biome check --write

clean:
	rm -rf $(BUILD)

-include tests/fuzz/fuzz.mk
-include $(patsubst %.o,%.d,$(call object,$(TIDIED)))
