# Variables: MPI=1, SENTENCEPIECE=0, SANITIZE=address|thread, WERROR=1, BUILD=folder.
BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
SENTENCEPIECE ?= $(shell pkg-config --exists sentencepiece && echo 1)

PACKAGES := ncursesw openblas libpng zlib libcjson
SOURCES := $(filter-out src/cli/main.c,$(wildcard src/*/*.c ui/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
LIBS := -lm

ifeq ($(SENTENCEPIECE),1)
PACKAGES += sentencepiece
DEFINES += -DPARXL_SENTENCEPIECE
OBJECTS += $(patsubst %.cc,$(BUILD)/%.o,$(wildcard src/*/*.cc))
LIBS += -lstdc++
endif
ifeq ($(MPI),1)
PACKAGES += ompi-c
DEFINES += -DPARXL_MPI
endif

SANITIZE_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_thread := -fsanitize=thread
COMMON := -Wall -Wextra -Wshadow $(if $(WERROR),-Werror) -pthread $(SANITIZE_$(SANITIZE))
INCLUDES := -Iinclude -I$(BUILD)/generated -D_XOPEN_SOURCE=700 $(DEFINES) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(PACKAGES)))
LIBS := $(shell pkg-config --libs $(PACKAGES)) $(LIBS)

ifneq ($(filter x86_64%,$(shell $(CC) -dumpmachine)),)
$(BUILD)/src/kernels/path_avx2.o: ISA := -mavx2 -mfma
$(BUILD)/src/kernels/path_avx512.o: ISA := -mavx512f -mavx512dq -mavx512vl -mfma
endif
$(BUILD)/src/kernels/%.o: TUNING := -ffp-contract=fast -fno-math-errno

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support_*.c))

all: $(BUILD)/parxl

# assets/**/NAME becomes NAME.inc, its bytes as a C initializer.
ASSETS := $(shell find assets -type f ! -name '*.png' 2>/dev/null)
EMBEDDED := $(patsubst %,$(BUILD)/generated/%.inc,$(notdir $(ASSETS)))
$(foreach asset,$(ASSETS),$(eval $(BUILD)/generated/$(notdir $(asset)).inc: $(asset)))
$(EMBEDDED):
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(BUILD)/%.o: %.c | $(EMBEDDED)
	@mkdir -p $(@D)
	$(CC) -std=c11 $(COMMON) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) $(ISA) $(TUNING) -MMD -MP -c $< -o $@

$(BUILD)/%.o: %.cc
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(COMMON) $(INCLUDES) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libparxl.a: $(OBJECTS)
$(BUILD)/libsupport.a: $(TEST_SUPPORT)
$(BUILD)/%.a:
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/parxl: $(BUILD)/src/cli/main.o $(BUILD)/libparxl.a
	$(CC) $(COMMON) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(UNIT_TESTS): %: %.o $(BUILD)/libsupport.a $(BUILD)/libparxl.a
	$(CC) $(COMMON) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

clean:
	rm -rf $(BUILD)

.PHONY: all clean
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
