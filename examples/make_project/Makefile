# Builds saxpy with the configuration that was tuned for vectors of N elements. First:
#   tiletune tune examples/saxpy --name first && tiletune release saxpy-1 first

TILETUNE ?= tiletune
RELEASE ?= saxpy-1
KERNEL ?= ../saxpy
N ?= 1000000
OUT ?= build
CFLAGS ?= -O3 -march=native

.PHONY: run check
.DELETE_ON_ERROR:

run: $(OUT)/saxpy-$(N)
	$<

$(OUT)/$(RELEASE)/saxpy_tuned.h:
	mkdir -p $(@D)
	$(TILETUNE) export --release $(RELEASE) -o $@

# Stops the build if the kernel has changed since it was tuned.
check: $(OUT)/$(RELEASE)/saxpy_tuned.h
	$(TILETUNE) check $< $(KERNEL) --compiler "$(CC)" --flags "$(CPPFLAGS) $(CFLAGS)"

$(OUT)/$(RELEASE)/choose: choose.c $(OUT)/$(RELEASE)/saxpy_tuned.h
	$(CC) -I$(@D) -o $@ $<

$(OUT)/saxpy-$(N): main.c $(KERNEL)/saxpy.c $(OUT)/$(RELEASE)/choose check
	macros=$$($(OUT)/$(RELEASE)/choose $(N)) && \
	    $(CC) $(CPPFLAGS) $(CFLAGS) $$macros -DN=$(N) -o $@ main.c $(KERNEL)/saxpy.c
