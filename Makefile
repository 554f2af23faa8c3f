# make            build build/parxl
# make run        install what is missing, build, and train on a small English text
# make test       install what is missing, build, and run the tests
# docs/install.md and docs/testing.md have the other targets and the variables.

# Trying the built-in rules on every dependency file is most of the time of a make with nothing to do.
MAKEFLAGS += -r
.SUFFIXES:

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

# Libraries go by pkg-config's names. An optional one is used if it works, unless its variable is set.
quote = '$(subst ','\'',$(1))'
TOOLS := $(foreach name,BUILD CC CXX CPPFLAGS CFLAGS CXXFLAGS LDFLAGS,$(name)=$(call quote,$($(name))))
LIBRARIES := ncursesw openblas libpng zlib libcjson libarchive libutf8proc
REQUIRED := $(LIBRARIES)

# $(call feature,VARIABLE,LIBRARY,GROUP OF setup.sh)
define feature
ifneq ($(filter 1 undefined,$($(1)) $(origin $(1))),)
LIBRARIES += $(2)
REQUIRED += $(if $($(1)),$(2))
NEEDS += $(3)
DEFINE_$(2) := -DPARXL_$(1)
endif
endef
MPI ?= 0
$(eval $(call feature,SENTENCEPIECE,sentencepiece,sentencepiece))
$(eval $(call feature,MPI,ompi-c,mpi))

ifneq ($(filter-out clean uninstall,$(or $(MAKECMDGOALS),all)),)
FOUND := $(shell $(TOOLS) scripts/find-libraries.sh $(BUILD)/libraries $(LIBRARIES) cmocka)
include $(FOUND:%=$(BUILD)/libraries/%.mk)
endif
USED := $(filter $(FOUND),$(LIBRARIES))
MISSING := $(filter-out $(FOUND),$(REQUIRED))
# $(call explain,WORDS,LIBRARIES): commands that say why each of those was not found.
explain = $(foreach name,$(2),echo "$(1) $(name): $$(cat $(BUILD)/libraries/$(name).why)" >&2;)

SOURCES := $(filter-out src/cli/main.c,$(wildcard src/*/*.c ui/*.c))
CXX_SOURCES := $(if $(filter sentencepiece,$(USED)),$(wildcard src/*/*.cc))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(CXX_SOURCES:%.cc=$(BUILD)/%.o)

MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null)
SYSTEM := $(if $(findstring apple,$(MACHINE)),macos,$(if $(findstring freebsd,$(MACHINE)),freebsd,linux))
# Asking for POSIX hides SIGWINCH and more on the other two. LIBICONV_PLUG keeps to libc's iconv
# where GNU's header is installed.
POSIX_linux := -D_XOPEN_SOURCE=700
POSIX_macos := -D_DARWIN_C_SOURCE
POSIX_freebsd := -DLIBICONV_PLUG
FIRST_LIBS_macos := -liconv
FIRST_LIBS_linux := -Wl,--as-needed -ldl

SANITIZE_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_thread := -fsanitize=thread
SANITIZE_fuzzer := $(SANITIZE_address) -fsanitize=fuzzer-no-link
ifneq ($(SANITIZE),$(if $(SANITIZE_$(SANITIZE)),$(SANITIZE)))
$(error SANITIZE is address, thread or fuzzer, not $(SANITIZE))
endif
WARNINGS := -Wall -Wextra -Wshadow
COMMON = $(WARNINGS) $(if $(filter 1,$(WERROR)),-Werror) -pthread $(SANITIZE_$(SANITIZE))
INCLUDES := -Iinclude -I$(BUILD)/generated $(POSIX_$(SYSTEM)) \
	$(foreach name,$(USED),$(DEFINE_$(name))) $(foreach name,$(USED),$(INCLUDES_$(name)))
LIBS := $(FIRST_LIBS_$(SYSTEM)) $(foreach name,$(USED),$(LIBS_$(name))) -lm
LINK = $(CC) $(COMMON) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

ifneq ($(filter x86_64% amd64%,$(MACHINE)),)
$(BUILD)/src/kernels/path_avx2.%: ISA := -mavx2 -mfma
AVX512 := -mavx512f -mavx512dq -mavx512vl -mavx512bw -mavx512bf16 -mfma
$(BUILD)/src/kernels/path_avx512.%: ISA := $(AVX512)
$(BUILD)/src/kernels/path_amx.%: ISA := $(AVX512)
endif
# Its vectors are wider than the registers, but none leaves the file.
$(BUILD)/src/kernels/path_emulated.%: ISA := -Wno-psabi
# Tests may include the headers that lie beside the sources, by their whole paths.
$(BUILD)/tests/%: REACH := -I. $(INCLUDES_cmocka)
$(BUILD)/src/kernels/%.o: TUNING := -ffp-contract=fast -fno-math-errno
# No parser reaches the unrolled vector loops, and clang takes minutes to instrument them.
$(BUILD)/src/kernels/path_%.o: SANITIZE_fuzzer :=
# ThreadSanitizer makes these very slow. PARXL_KERNELS=plain shows it the same loops.
$(BUILD)/src/kernels/path_a%.o: SANITIZE_thread :=

# Set-up changes what is found, so the build that follows it runs in a make of its own.
SETUP := $(TOOLS) scripts/setup.sh
CORES = $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(CORES))

# Building

ifeq ($(MPI)$(if $(MISSING),-missing),1-missing)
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
ifneq ($(MISSING),)
	@$(call explain,Cannot use,$(MISSING)) $(SETUP) --list build $(NEEDS); false
endif

# Each asset, and each piece of the GPU's source, becomes NAME.inc: its bytes as a C initializer.
ASSETS := $(shell find assets -type f ! -name '*.png' ! -name '*.pyc') \
	include/parxl/kernels/shared_types.h src/gpu/records.h $(wildcard src/gpu/*.cl)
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
	@$(call explain,Built without,$(filter-out $(USED),$(LIBRARIES))) true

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

GPU_TESTS := $(BUILD)/tests/unit/test_reference $(BUILD)/tests/gpu/test_against_cpu

$(sort $(UNIT_TESTS) $(GPU_TESTS)): %: %.o $(BUILD)/libsupport.a $(BUILD)/libparxl.a
	$(call announce,LD ) $(LINK) $(or $(LIBS_cmocka),-lcmocka)

# One library answers for CUDA's driver and for cuBLAS.
CUDA_HOME ?= /usr/local/cuda
STAND_IN := $(if $(wildcard $(CUDA_HOME)/include/cublas_v2.h),$(BUILD)/tests/gpu/stand_in/libcuda.so.1)

$(STAND_IN): tests/gpu/stand_in.cc $(wildcard src/gpu/*.cl) src/gpu/records.h
	@mkdir -p $(@D)
	$(call announce,CXX) $(CXX) -std=c++17 -O2 -shared -fPIC -I. -Iinclude -isystem $(CUDA_HOME)/include $< -o $@
	@ln -sf $(@F) $(@D)/libcublas.so.13

test-programs: $(BUILD)/parxl $(UNIT_TESTS) $(GPU_TESTS) $(STAND_IN)

# The end-to-end tests need /proc, LD_PRELOAD and GNU's tools.
test:
	@$(SETUP) build $(NEEDS) test
	@$(MAKE) $(AGAIN) test-programs
	@$(MAKE) --no-print-directory -j1 -k test-unit $(if $(filter linux,$(SYSTEM)),test-e2e test-gpu)

test-unit: $(UNIT_TESTS)
	@scripts/run-unit-tests.sh $^

test-e2e: $(BUILD)/parxl
	@PARXL=$< tests/e2e/run.sh $(E2E)

GPU ?= oclgrind cuda opencl

test-gpu: $(BUILD)/parxl $(GPU_TESTS) $(STAND_IN)
	@$(if $(GPU),PARXL=$< CUDA_HOME='$(CUDA_HOME)' tests/e2e/run.sh $(GPU:%=tests/gpu/test_%.sh))

check-gpu: $(BUILD)/parxl $(GPU_TESTS)
	@PARXL=$< PYTHON='$(PYTHON)' tests/gpu/check_card.sh $(ARGS)

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZERS := $(FUZZ:%=$(BUILD)/tests/fuzz/fuzz_%)

$(FUZZERS): %: %.o $(BUILD)/libsupport.a $(BUILD)/libparxl.a
	$(call announce,LD ) $(LINK) -fsanitize=fuzzer $(or $(LIBS_cmocka),-lcmocka)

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

OTHER_SYSTEMS := check-macos check-freebsd

$(OTHER_SYSTEMS): check-%: have-libraries $(EMBEDDED)
	@scripts/check-system.sh $* $(WARNINGS) -Wno-psabi -I. $(POSIX_$*) \
		$(filter-out $(POSIX_$(SYSTEM)),$(INCLUDES)) -- \
		$(wildcard src/*/*.c ui/*.c tests/unit/*.c) $(CXX_SOURCES)

check-systems: $(OTHER_SYSTEMS)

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
	@clang-format --dry-run --Werror $(call code,*.[ch]) $(call code,*.cc) $(call code,*.cl)

lint-includes:
	@scripts/check-includes.sh

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR $(call code,*.sh) .ci/run assets/manual/*.bash

lint-python:
	@ruff check --quiet $(call code,*.py)
	@ruff format --check --quiet $(call code,*.py)
	@$(if $(TYPED_PYTHON),mypy $(TYPED_PYTHON))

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

.PHONY: all have-libraries clean run test-programs test test-unit test-e2e test-gpu check-gpu fuzzers fuzz coverage \
	bench check-interop lint-c lint-format lint-includes lint-shell lint-python lint docs install \
	uninstall deb check-systems $(OTHER_SYSTEMS)
.DELETE_ON_ERROR:
-include $(wildcard $(BUILD)/ui/*.d $(BUILD)/src/*/*.d $(BUILD)/tests/*/*.d)
