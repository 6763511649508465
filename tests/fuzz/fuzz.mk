# make fuzz [SECONDS=60]: libFuzzer on the message decoder. What it learns stays in corpus/ for the
# next run, and an input that fails is left beside that folder.

SECONDS ?= 60
FUZZ := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ)/%.o,$(wildcard core/*.c) tests/fuzz/messages.c)

.PHONY: fuzz
fuzz: $(FUZZ)/messages
	@mkdir -p $(FUZZ)/corpus
	$< -max_total_time=$(SECONDS) -timeout=60 -max_len=8192 -verbosity=0 -print_final_stats=1 \
	    -dict=tests/fuzz/messages.dict -artifact_prefix=$(FUZZ)/ $(FUZZ)/corpus tests/fuzz/seeds

$(FUZZ)/messages: $(FUZZ_OBJECTS)
	@echo "link $@"
	@clang $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(shell pkg-config --libs jansson libsodium zlib) -lm

$(FUZZ)/%.o: %.c tests/fuzz/fuzz.mk | libraries
	@mkdir -p $(@D)
	@echo "clang $<"
	@clang $(DIALECT) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

lint: tidy/tests/fuzz/messages.c

-include $(FUZZ_OBJECTS:.o=.d)
