/* A record is held out whole, by a hash of its wording. In other text, a hash of the 64 bytes
 * before each place, without white space, decides whether a stretch begins there. So a passage
 * keeps its side wherever it stands, and whatever is added. Stored runs name their rule by its
 * number: none of this may change. */
#include "content.h"

#include "parxl/base/memory.h"
#include "parxl/base/pool.h"
#include "parxl/base/random.h"
#include "parxl/base/spool.h"
#include "parxl/base/unicode.h"
#include "parxl/base/utf8.h"

#include <math.h>
#include <string.h>

enum {
    DIVISOR = 20,
    STRETCH_DIVISOR = 17, /* since about a sixth of a text is white space */
    SALTS = 16,
    SHORT_FILE = 512,       /* bytes; such a file is as a record */
    LONG_RECORD = 16,       /* stretches; such a record is as a file, unless it has a label */
    NEAR_END_DIVISOR = 100, /* a line end is near if it moves the cut by at most 1% of the text */
    JOB_DOCUMENTS = 128,    /* that a thread hashes at a time */
    ROUND_DOCUMENTS = 64 * JOB_DOCUMENTS,
};

/* A text of so many bytes can spare several stretches of this length. */
static const struct {
    size_t text, stretch;
} SCALES[] = {{0, 64}, {30000, 512}, {750000, 8192}, {30000000, 65536}};

typedef struct {
    Content *content;
    size_t stretch;
    uint64_t key, gears[256];
    Spool held; /* a Range for each stretch, in order */
    size_t held_bytes, last_end;
    size_t first, count;            /* the documents in hand */
    bool is_drawn[ROUND_DOCUMENTS]; /* each of those: to be held out whole */
} Choice;

typedef struct {
    size_t start, end;
} Range;

/* The nearest start of a line within `reach`; else that of a word, or of a character. */
static size_t cut_near(const char *text, size_t size, size_t cut, size_t reach) {
    for (size_t distance = 0; distance < reach; distance++) {
        if (text[cut - distance - 1] == '\n')
            return cut - distance;
        if (cut + distance <= size && text[cut + distance - 1] == '\n')
            return cut + distance;
    }
    return boundary_before(text, cut - reach, cut);
}

static size_t start_of_end(const Content *content) {
    size_t size = content->bytes.size, kept = 0;
    if (content->id.rows == 0)
        return cut_near((const char *)content->bytes.data, size, size - CEIL_DIV(size, DIVISOR),
                        size / NEAR_END_DIVISOR);
    for (size_t i = CEIL_DIV(content->records, DIVISOR); i < content->records; i++)
        kept += content->is_for_rows ? packed_row_size((const void *)(content->bytes.data + kept))
                                     : size / content->records;
    return kept;
}

static bool hold(Choice *choice, size_t start, size_t end, Error *error) {
    Range range = {MAX(start, choice->last_end), MAX(end, choice->last_end)};
    choice->held_bytes += range.end - range.start;
    choice->last_end = range.end;
    return spool_append(&choice->held, &range, sizeof range, error);
}

/* A stretch that would begin near a file's start begins there, so that every byte has the same
 * chance. */
static bool choose_stretches(Choice *choice, size_t first, size_t size, Error *error) {
    const char *text = (const char *)choice->content->bytes.data + first;
    size_t length = MIN(choice->stretch, size);
    uint64_t hash = 0, threshold = UINT64_MAX / STRETCH_DIVISOR / length;
    for (size_t at = 0; at < size; at++) {
        unsigned char byte = (unsigned char)text[at];
        /* Without a branch: white space has a gear of 0, and its hash has been tried. */
        hash = (hash << (byte > ' ')) + choice->gears[byte];
        if (hash >= threshold || byte <= ' ')
            continue;
        size_t start = at < length ? 0 : boundary_before(text, at - length, at);
        size_t end =
            start + length < size ? cut_near(text, size, start + length, length / 2) : size;
        if (!hold(choice, first + start, first + end, error))
            return false;
    }
    return true;
}

static size_t count_documents(const Content *content) {
    return content->documents.size / sizeof(Document);
}

static Range range_of(const Content *content, size_t i) {
    const Document *documents = (const void *)content->documents.data;
    return (Range){documents[i].start,
                   i + 1 < count_documents(content) ? documents[i + 1].start : content->bytes.size};
}

static bool is_cut_into_stretches(const Choice *choice, size_t i) {
    const Document *documents = (const void *)choice->content->documents.data;
    Range range = range_of(choice->content, i);
    return !choice->content->labels.data &&
           range.end - range.start >
               (documents[i].is_record ? LONG_RECORD * choice->stretch : SHORT_FILE);
}

static bool is_drawn_whole(const Choice *choice, size_t i) {
    const Content *content = choice->content;
    const int32_t *labels = (const void *)content->labels.data;
    const int64_t *label_counts = (const void *)content->label_counts.data;
    if (labels ? labels[i] == ROW_NO_LABEL || label_counts[labels[i]] < LABEL_FEWEST_TEXTS
               : is_cut_into_stretches(choice, i))
        return false;
    Range range = range_of(content, i);
    const char *text = (const char *)content->bytes.data + range.start;
    return random_at(choice->key, unicode_wording_hash(text, range.end - range.start)) % DIVISOR ==
           0;
}

static void draw_documents(void *context, int job, int thread) {
    Choice *choice = context;
    size_t start = (size_t)job * JOB_DOCUMENTS;
    (void)thread;
    for (size_t i = start; i < MIN(start + JOB_DOCUMENTS, choice->count); i++)
        choice->is_drawn[i] = is_drawn_whole(choice, choice->first + i);
}

static bool choose_in_documents(Choice *choice, Error *error) {
    const Content *content = choice->content;
    size_t count = count_documents(content);
    Pool *pool = pool_create(
        pool_size_for(MIN(count, ROUND_DOCUMENTS) / JOB_DOCUMENTS, content->threads), error);
    bool ok = pool != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        if (i % ROUND_DOCUMENTS == 0) {
            choice->first = i;
            choice->count = MIN(count - i, ROUND_DOCUMENTS);
            pool_run(pool, (int)CEIL_DIV(choice->count, JOB_DOCUMENTS), draw_documents, choice);
        }
        Range range = range_of(content, i);
        if (is_cut_into_stretches(choice, i))
            ok = choose_stretches(choice, range.start, range.end - range.start, error);
        else if (choice->is_drawn[i - choice->first])
            ok = hold(choice, range.start, range.end, error);
    }
    pool_free(pool);
    return ok;
}

/* Sets the share of the text that the rule holds out. */
static bool choose(Choice *choice, int rule, double *share, Error *error) {
    const Content *content = choice->content;
    int number = rule - RULE_BY_CONTENT;
    choice->stretch = SCALES[number % COUNT_OF(SCALES)].stretch;
    choice->key = random_at(0, number / COUNT_OF(SCALES));
    for (size_t byte = 0; byte < COUNT_OF(choice->gears); byte++)
        choice->gears[byte] = byte > ' ' ? random_at(choice->key, byte) : 0;
    choice->held_bytes = choice->last_end = 0;
    spool_close(&choice->held);
    bool ok = progress_advance(content->progress, PHASE_READING, NAN, error) &&
              spool_open(&choice->held, content->near, error) && choose_in_documents(choice, error);
    *share = (double)choice->held_bytes / (double)content->bytes.size;
    return ok;
}

/* By chance a rule may hold out too little or too much of a short text; then the next salt is
 * tried. A parent's rule has more leeway, for no other is known to avoid what its weights have
 * seen. */
static bool find_rule(Choice *choice, int *rule, Error *error) {
    double share = 0, least_miss = INFINITY;
    if (*rule >= RULE_BY_CONTENT && !choose(choice, *rule, &share, error))
        return false;
    if (share >= 0.01 && share <= 0.25)
        return true;
    int scale = (int)COUNT_OF(SCALES) - 1;
    while (SCALES[scale].text > choice->content->bytes.size)
        scale--;
    *rule = RULE_END;
    for (int salt = 0; salt < SALTS; salt++) {
        int candidate = RULE_BY_CONTENT + salt * (int)COUNT_OF(SCALES) + scale;
        if (!choose(choice, candidate, &share, error))
            return false;
        double miss = share > 0.005 && share < 0.5 ? fabs(log(share * DIVISOR)) : INFINITY;
        *rule = miss < least_miss ? candidate : *rule;
        least_miss = fmin(miss, least_miss);
        if (share >= 0.02 && share <= 0.12)
            return true;
    }
    return *rule == RULE_END || choose(choice, *rule, &share, error);
}

/* Each label goes with its record. */
static bool move_labels(Content *content, const Range *held, const Range *end, Error *error) {
    const Document *documents = (const void *)content->documents.data;
    int32_t *labels = (void *)content->labels.data;
    Buffer moved = {0};
    size_t kept = 0;
    for (size_t i = 0; i < content->labels.size / sizeof *labels; i++) {
        bool is_held = held < end && held->start == documents[i].start;
        buffer_append(&moved, &labels[i], is_held * sizeof *labels);
        labels[kept] = labels[i];
        kept += !is_held;
        held += is_held;
    }
    if (moved.data)
        memcpy(labels + kept, moved.data, moved.size);
    bool ok = !moved.failed || error_out_of_memory(error, "the labels");
    buffer_free(&moved);
    return ok;
}

static bool move_to_end(Content *content, const FileMap *ranges, Spool *spool, Error *error) {
    const unsigned char *text = content->bytes.data;
    const Range *held = (const void *)ranges->data;
    size_t count = ranges->size / sizeof *held;
    bool ok = spool_open(spool, content->near, error) &&
              (count == 0 || move_labels(content, held, held + count, error));
    for (size_t i = 0; ok && i <= count; i++) {
        size_t start = i > 0 ? held[i - 1].end : 0,
               end = i < count ? held[i].start : content->bytes.size;
        ok = spool_append(spool, text + start, end - start, error);
    }
    content->kept = (size_t)spool->size;
    for (size_t i = 0; ok && i < count; i++)
        ok = spool_append(spool, text + held[i].start, held[i].end - held[i].start, error);
    file_unmap(&content->bytes);
    return ok && spool_map(spool, &content->bytes, error);
}

bool content_hold_out(Content *content, int rule, bool is_fixed, Error *error) {
    Choice choice = {content, .held.fd = -1};
    Spool moved = {.fd = -1};
    FileMap ranges = {0};
    double share;
    bool ok = true;
    if (!is_fixed && content->id.rows > 0)
        rule = RULE_END;
    else if (!is_fixed)
        ok = find_rule(&choice, &rule, error);
    else if (rule >= RULE_BY_CONTENT)
        ok = choose(&choice, rule, &share, error);
    content->rule = rule;
    if (ok && rule >= RULE_BY_CONTENT)
        ok =
            spool_map(&choice.held, &ranges, error) && move_to_end(content, &ranges, &moved, error);
    else if (!content->labels.data)
        content->kept = start_of_end(content);
    file_unmap(&ranges);
    spool_close(&choice.held);
    spool_close(&moved);
    return ok;
}
