# make            build build/parxl
# make run        install what is missing, build, and train on a small English text
# make test       install what is missing, build, and run the tests
# docs/install.md and docs/testing.md have the other targets and the variables.

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g
CXXFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g
PYTHON ?= python3
FUZZ_SECONDS ?= 10
ifeq ($(SANITIZE),fuzzer)
CC := clang
CXX := clang++
else ifeq ($(origin CXX),default)
CXX := c++
endif

has_library = $(shell pkg-config --exists $(1) 2>/dev/null && echo 1)
ifeq ($(origin SENTENCEPIECE),undefined)
NEEDS := sentencepiece
SENTENCEPIECE := $(if $(shell command -v $(firstword $(CXX))),$(call has_library,sentencepiece))
else ifeq ($(SENTENCEPIECE),1)
NEEDS := sentencepiece
endif
ifeq ($(origin LIBARCHIVE),undefined)
NEEDS += archive
LIBARCHIVE := $(call has_library,libarchive)
else ifeq ($(LIBARCHIVE),1)
NEEDS += archive
endif
ifeq ($(origin UTF8PROC),undefined)
NEEDS += unicode
UTF8PROC := $(call has_library,libutf8proc)
else ifeq ($(UTF8PROC),1)
NEEDS += unicode
endif

LIBRARIES := ncursesw openblas libpng zlib libcjson
SOURCES := $(filter-out src/cli/main.c,$(wildcard src/*/*.c ui/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
LIBS := -lm

ifeq ($(SENTENCEPIECE),1)
LIBRARIES += sentencepiece
DEFINES += -DPARXL_SENTENCEPIECE
CXX_SOURCES := $(wildcard src/*/*.cc)
OBJECTS += $(CXX_SOURCES:%.cc=$(BUILD)/%.o)
LIBS += -lstdc++
endif
ifeq ($(LIBARCHIVE),1)
LIBRARIES += libarchive
DEFINES += -DPARXL_LIBARCHIVE
endif
ifeq ($(UTF8PROC),1)
LIBRARIES += libutf8proc
DEFINES += -DPARXL_UTF8PROC
endif
ifeq ($(MPI),1)
NEEDS += mpi
LIBRARIES += ompi-c
DEFINES += -DPARXL_MPI
endif

SANITIZE_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_thread := -fsanitize=thread
SANITIZE_fuzzer := $(SANITIZE_address) -fsanitize=fuzzer-no-link
ifneq ($(SANITIZE),$(if $(SANITIZE_$(SANITIZE)),$(SANITIZE)))
$(error SANITIZE is address, thread or fuzzer, not $(SANITIZE))
endif
COMMON = -Wall -Wextra -Wshadow $(if $(filter 1,$(WERROR)),-Werror) -pthread $(SANITIZE_$(SANITIZE))
INCLUDES := -Iinclude -I$(BUILD)/generated -D_XOPEN_SOURCE=700 $(DEFINES) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(LIBRARIES) 2>/dev/null))
LIBS := $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) $(LIBS)
LINK = $(CC) $(COMMON) $(CFLAGS) $(LDFLAGS) $^ -Wl,--as-needed $(LIBS) -o $@

ifneq ($(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null)),)
$(BUILD)/src/kernels/path_avx2.%: ISA := -mavx2 -mfma
$(BUILD)/src/kernels/path_avx512.%: ISA := -mavx512f -mavx512dq -mavx512vl -mavx512bw -mavx512bf16 -mfma
endif
# Its vectors are wider than the registers, but none leaves the file.
$(BUILD)/src/kernels/path_emulated.%: ISA := -Wno-psabi
# Tests may include the headers that lie beside the sources, by their whole paths.
$(BUILD)/tests/%: REACH := -I.
$(BUILD)/src/kernels/%.o: TUNING := -ffp-contract=fast -fno-math-errno
# No parser reaches the unrolled vector loops, and clang takes minutes to instrument them.
$(BUILD)/src/kernels/path_%.o: SANITIZE_fuzzer :=

# Set-up changes what pkg-config finds, so the build that follows it runs in a make of its own.
SETUP := CC='$(CC)' CXX='$(CXX)' scripts/setup.sh
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# Building

ifeq ($(MPI)-$(call has_library,$(LIBRARIES)),1-)
all:
	@$(SETUP) build $(NEEDS)
	@$(MAKE) $(AGAIN) $(BUILD)/parxl
else
all: $(BUILD)/parxl
endif

# A stamp is rewritten only when its text changes, and so rebuilds what depends on it.
$(BUILD)/flags.stamp: export STAMP := $(CC) $(CXX) $(COMMON) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) \
	$(CXXFLAGS) $(LDFLAGS) $(LIBS)
$(BUILD)/objects.stamp: export STAMP := $(OBJECTS)
$(BUILD)/flags.stamp $(BUILD)/objects.stamp: have-libraries
	@mkdir -p $(@D)
	@printf '%s\n' "$$STAMP" | cmp -s - $@ || printf '%s\n' "$$STAMP" >$@

have-libraries:
	@pkg-config --exists $(LIBRARIES) 2>/dev/null || { $(SETUP) --list build $(NEEDS); false; }

# assets/**/NAME becomes NAME.inc, its bytes as a C initializer.
ASSETS := $(shell find assets -type f ! -name '*.png' ! -name '*.pyc')
EMBEDDED := $(patsubst %,$(BUILD)/generated/%.inc,$(notdir $(ASSETS)))
$(foreach asset,$(ASSETS),$(eval $(BUILD)/generated/$(notdir $(asset)).inc: $(asset)))
$(EMBEDDED):
	@mkdir -p $(@D)
	@od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

announce = $(if $(filter 1,$(V)),,@echo '  $(1) $@';)

$(BUILD)/%.o: %.c $(BUILD)/flags.stamp | $(EMBEDDED)
	@mkdir -p $(@D)
	$(call announce,CC ) $(CC) -std=c11 $(COMMON) $(INCLUDES) $(REACH) $(CPPFLAGS) $(CFLAGS) $(ISA) \
		$(TUNING) -MMD -MP -c $< -o $@

# UBSan's vptr check needs a C++ runtime, which linking with CC does not bring.
$(BUILD)/%.o: %.cc $(BUILD)/flags.stamp
	@mkdir -p $(@D)
	$(call announce,CXX) $(CXX) -std=c++17 $(COMMON) -fno-sanitize=vptr $(INCLUDES) $(CPPFLAGS) \
		$(CXXFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libparxl.a: $(OBJECTS) $(BUILD)/objects.stamp
$(BUILD)/libsupport.a: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support_*.c))
$(BUILD)/libparxl.a $(BUILD)/libsupport.a:
	$(call announce,AR ) rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/parxl: $(BUILD)/src/cli/main.o $(BUILD)/libparxl.a
	$(call announce,LD ) $(LINK)

clean:
	rm -rf $(BUILD)

# Trying it

run:
	@$(SETUP) build $(NEEDS) demo
	@$(MAKE) $(AGAIN) $(BUILD)/parxl
	@scripts/demo.sh $(BUILD) $(ARGS)

# Testing

UNIT ?= $(patsubst tests/unit/test_%.c,%,$(wildcard tests/unit/test_*.c))
UNIT_TESTS := $(UNIT:%=$(BUILD)/tests/unit/test_%)

$(UNIT_TESTS): %: %.o $(BUILD)/libsupport.a $(BUILD)/libparxl.a
	$(call announce,LD ) $(LINK) -lcmocka

test-programs: $(BUILD)/parxl $(UNIT_TESTS)

test:
	@$(SETUP) build $(NEEDS) test
	@$(MAKE) $(AGAIN) test-programs
	@$(MAKE) --no-print-directory -j1 -k test-unit test-e2e

test-unit: $(UNIT_TESTS)
	@scripts/run-unit-tests.sh $^

test-e2e: $(BUILD)/parxl
	@PARXL=$< tests/e2e/run.sh $(E2E)

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZERS := $(FUZZ:%=$(BUILD)/tests/fuzz/fuzz_%)

$(FUZZERS): %: %.o $(BUILD)/libsupport.a $(BUILD)/libparxl.a
	$(call announce,LD ) $(LINK) -fsanitize=fuzzer -lcmocka

$(FUZZERS:=.run): %.run: %
	@scripts/run-fuzzer.sh $< $(FUZZ_SECONDS)

fuzzers: $(FUZZERS:=.run)

fuzz:
	@$(SETUP) build $(NEEDS) test fuzz
	@$(MAKE) $(AGAIN) BUILD=$(BUILD)/fuzz SANITIZE=fuzzer fuzzers

coverage:
	@$(SETUP) coverage
	@rm -f $(BUILD)/coverage/src/*/*.gcda $(BUILD)/coverage/ui/*.gcda
	@$(MAKE) $(AGAIN) BUILD=$(BUILD)/coverage CFLAGS='-O1 -g --coverage' CXXFLAGS='-g --coverage' test
	gcovr --filter src/ --filter ui/ --gcov-ignore-parse-errors \
		--html-details $(BUILD)/coverage/index.html --txt - $(BUILD)/coverage/src $(BUILD)/coverage/ui

bench: $(BUILD)/parxl
	@PARXL=$< PYTHON='$(PYTHON)' tests/bench/compare.sh $(ARGS)

check-interop: $(BUILD)/parxl
	@PARXL=$< PYTHON='$(PYTHON)' tests/reference/interop.sh

# Linting

CODE_FOLDERS := assets include src ui tests scripts .ci
code = $(shell find $(CODE_FOLDERS) -type f -name '$(1)' 2>/dev/null)
TIDY_CHECKS := $(patsubst %,$(BUILD)/%.tidy,$(basename $(call code,*.c) $(CXX_SOURCES)))
TYPED_PYTHON = $(filter-out tests/%,$(call code,*.py))

$(BUILD)/%.tidy: %.c have-libraries | $(EMBEDDED)
	@scripts/run-quietly.sh $< clang-tidy --quiet $< -- -std=c11 $(INCLUDES) $(REACH) $(ISA)

$(BUILD)/%.tidy: %.cc have-libraries
	@scripts/run-quietly.sh $< clang-tidy --quiet $< -- -std=c++17 $(INCLUDES)

lint-c: $(TIDY_CHECKS)

lint-format:
	@clang-format --dry-run --Werror $(call code,*.[ch]) $(call code,*.cc)

lint-includes:
	@scripts/check-includes.sh

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR $(call code,*.sh) .ci/run assets/manual/*.bash

lint-python:
	@ruff check --quiet $(call code,*.py)
	@ruff format --check --quiet $(call code,*.py)
	@$(if $(TYPED_PYTHON),mypy --strict $(TYPED_PYTHON))

lint:
	@$(SETUP) build $(NEEDS) test lint
	@$(MAKE) $(AGAIN) -k lint-format lint-includes lint-shell lint-python lint-c

# Shipping

docs: $(BUILD)/parxl
	{ sed '/^## Reference$$/q' docs/flags.md && $< help markdown; } >$(BUILD)/flags.md
	cp $(BUILD)/flags.md docs/flags.md

install: $(BUILD)/parxl
	@scripts/install.sh install '$(DESTDIR)$(PREFIX)' $<

uninstall:
	@scripts/install.sh uninstall '$(DESTDIR)$(PREFIX)'

deb:
	@$(SETUP) build $(NEEDS) deb
	@$(MAKE) $(AGAIN) $(BUILD)/parxl
	@scripts/make-deb.sh $(BUILD)

.PHONY: all have-libraries clean run test-programs test test-unit test-e2e fuzzers fuzz coverage \
	bench check-interop lint-c lint-format lint-includes lint-shell lint-python lint docs install \
	uninstall deb
.DELETE_ON_ERROR:
-include $(wildcard $(BUILD)/ui/*.d $(BUILD)/src/*/*.d $(BUILD)/tests/*/*.d)
