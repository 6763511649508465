# make fuzz [SECONDS=60] [SEED=N]: libFuzzer on each tests/fuzz/NAME.c for that long, from
# seeds/NAME/ and with NAME.dict if there is one; make fuzz/NAME runs one. What it learns stays in
# build/fuzz/corpus/NAME/ for the next run, and an input that fails is left in build/fuzz/.

SECONDS ?= 60
# 0 has libFuzzer draw a seed.
SEED ?= 0
FUZZ := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FUZZ_SOURCES := $(filter-out %_test.c,$(wildcard tests/fuzz/*.c))
FUZZ_NAMES := $(FUZZ_SOURCES:tests/fuzz/%.c=%)
FUZZ_CORE := $(patsubst %.c,$(FUZZ)/%.o,$(filter core/%,$(SOURCES)))

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz/%)
fuzz: $(FUZZ_NAMES:%=fuzz/%)

# The tree's own specs are seeds too, so a new key is fuzzed as soon as one uses it.
fuzz/spec: FUZZ_OPTIONS = -max_len=16384 \
    -seed_inputs=$(shell find kernels examples tests/fixtures -name kernel.json | LC_ALL=C sort | paste -sd,)

fuzz/t1: FUZZ_OPTIONS = -seed_inputs=$(shell ls tests/fixtures/t1/*.json | paste -sd,)
fuzz/sources: FUZZ_OPTIONS = -seed_inputs=$(shell find examples tests/fixtures -name '*.cu' | LC_ALL=C sort | paste -sd,)
FUZZ_INIT := $(patsubst %.c,$(FUZZ)/%.o,workers/common/compiler_log.c \
    $(filter-out %/trial_compile.c,$(filter tuner/init/%,$(SOURCES))))
$(FUZZ)/sources: $(FUZZ_INIT)

$(FUZZ_NAMES:%=fuzz/%): fuzz/%: $(FUZZ)/%
	@mkdir -p $(FUZZ)/corpus/$*
	$< -seed=$(SEED) -reload=0 -max_total_time=$(SECONDS) -timeout=60 -max_len=8192 \
	    -verbosity=0 -print_funcs=0 -print_final_stats=1 \
	    $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) -artifact_prefix=$<- $(FUZZ_OPTIONS) \
	    $(FUZZ)/corpus/$* $(wildcard tests/fuzz/seeds/$*)

$(FUZZ_NAMES:%=$(FUZZ)/%): $(FUZZ)/%: $(FUZZ)/tests/fuzz/%.o $(FUZZ_CORE)
	@echo "link $@"
	@clang $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(shell pkg-config --libs $(LIBRARIES)) -lm

$(FUZZ)/%.o: %.c tests/fuzz/fuzz.mk | libraries
	@mkdir -p $(@D)
	@echo "clang $<"
	@$(COMPILER_CACHE) clang $(DIALECT) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

lint: $(FUZZ_SOURCES:%=tidy/%)

-include $(FUZZ_CORE:.o=.d) $(FUZZ_INIT:.o=.d) $(FUZZ_SOURCES:%.c=$(FUZZ)/%.d)
