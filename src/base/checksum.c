#include "parxl/base/checksum.h"

#include <pthread.h>
#include <string.h>

/* table[k][b] is the remainder of byte b followed by k zero bytes. */
static uint32_t table[8][256];

static void fill_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 64; bit++) {
            remainder = (remainder >> 1) ^ (remainder & 1 ? 0x82F63B78U : 0);
            table[bit / 8][byte] = remainder;
        }
    }
}

uint32_t crc32c_portable(uint32_t crc, const void *bytes, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    const unsigned char *at = bytes;
    crc = ~crc;
    for (; size >= 8; size -= 8, at += 8) {
        uint32_t next = 0;
        for (int i = 0; i < 8; i++)
            next ^= table[7 - i][(at[i] ^ (i < 4 ? crc >> (8 * i) : 0)) & 0xFF];
        crc = next;
    }
    for (; size; size--)
        crc = (crc >> 8) ^ table[0][(crc ^ *at++) & 0xFF];
    return ~crc;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t crc32c_sse42(uint32_t crc, const char *at,
                                                               size_t size) {
    uint64_t state = ~crc;
    for (; size >= 8; size -= 8, at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        state = __builtin_ia32_crc32di(state, word);
    }
    return crc32c_portable(~(uint32_t)state, at, size);
}
#endif

uint32_t crc32c(uint32_t crc, const void *bytes, size_t size) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2"))
        return crc32c_sse42(crc, bytes, size);
#endif
    return crc32c_portable(crc, bytes, size);
}

uint32_t crc32c_masked(const void *bytes, size_t size) {
    uint32_t crc = crc32c(0, bytes, size);
    return ((crc >> 15) | (crc << 17)) + 0xA282EAD8U;
}
