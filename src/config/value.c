/* From the text of a value to its field. Numbers are spelled as Python reads them. */
#include "parxl/base/buffer.h"
#include "parxl/config/branch.h"
#include "parxl/config/option.h"
#include "parxl/config/settings.h"
#include "parxl/config/spelling.h"

#include <stdlib.h>
#include <string.h>

enum { NUMBER_SIZE = 64 };

static const char DIGITS[] = "0123456789";

/* Without the spaces around it and the underscores in it; false if that leaves no number. */
static bool copy_number(char number[NUMBER_SIZE], const char *text, size_t length) {
    size_t start = 0, used = 0;
    while (start < length && text[start] == ' ')
        start++;
    while (length > start && text[length - 1] == ' ')
        length--;
    for (size_t i = start; i < length; i++) {
        if (text[i] == '_' && i > start && i + 1 < length && text[i + 1] != '_')
            continue;
        if (used == NUMBER_SIZE - 1)
            return false;
        number[used++] = text[i];
    }
    number[used] = '\0';
    return used > 0;
}

static bool read_integer(double *value, const char *number) {
    const char *digits = number + (*number == '-' || *number == '+');
    const char *allowed = DIGITS;
    int base = 10;
    if (strncmp(digits, "0x", 2) == 0 || strncmp(digits, "0o", 2) == 0) {
        base = digits[1] == 'x' ? 16 : 8;
        allowed = base == 16 ? "0123456789abcdefABCDEF" : "01234567";
        digits += 2;
    }
    if (*digits == '\0' || digits[strspn(digits, allowed)] != '\0')
        return false;
    *value = (*number == '-' ? -1 : 1) * (double)strtoull(digits, NULL, base);
    return true;
}

static bool read_real(double *value, const char *number) {
    char *end;
    *value = strtod(number, &end) + 0.0; /* turns -0 into 0 */
    return *end == '\0' && number[strspn(number, "0123456789+-.eE")] == '\0';
}

static bool parse_number(double *value, OptionId id, const char *text, size_t length,
                         Error *error) {
    const Option *option = &OPTIONS[id];
    char number[NUMBER_SIZE] = "";
    bool is_real = option->type == TYPE_REAL;
    if (!copy_number(number, text, length) ||
        !(is_real ? read_real(value, number) : read_integer(value, number))) {
        if (is_real)
            return error_usage(error, "that is not a number. Write it as 0.001 or 1e-3.");
        return error_usage(error, "that is not a whole number. Use %s%s, in digits alone.",
                           option->type == TYPE_AUTO   ? "auto, or "
                           : option->type == TYPE_LIST ? "auto, none, or a list of numbers from "
                                                       : "",
                           option_range(id).text);
    }
    if (*value < option->min || *value > option->max || (option->is_positive && *value == 0))
        return error_usage(error, "that is out of range. Use a number %s%s.",
                           is_real && option->is_positive ? "" : "from ", option_range(id).text);
    return true;
}

static bool parse_scalar(void *field, OptionId id, const char *text, Error *error) {
    const Option *option = &OPTIONS[id];
    double value = option->min;
    bool is_auto = option->type == TYPE_AUTO && spelling_equal(text, "auto");
    if (!is_auto && !parse_number(&value, id, text, strlen(text), error))
        return false;
    if (option->type == TYPE_REAL)
        *(double *)field = value;
    else if (option->type == TYPE_COUNT)
        *(int64_t *)field = (int64_t)value;
    else
        *(int *)field = (int)value;
    return true;
}

static int compare_ints(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static bool parse_list(IntList *field, OptionId id, const char *text, Error *error) {
    IntList list = {.is_auto = spelling_equal(text, "auto")};
    bool has_more = !list.is_auto && !spelling_equal(text, "none");
    while (has_more) {
        size_t length = strcspn(text, ",");
        double value = 0;
        if (!parse_number(&value, id, text, length, error))
            return false;
        if (list.count == MAX_CUTOFFS)
            return error_usage(error, "that is over %d numbers. Use fewer.", MAX_CUTOFFS);
        list.values[list.count++] = (int)value;
        has_more = text[length] == ',';
        text += length + 1;
    }
    if (id == OPTION_cutoffs)
        qsort(list.values, (size_t)list.count, sizeof(int), compare_ints);
    *field = list;
    return true;
}

static int find_word(const char *const *words, const char *text) {
    for (int i = 0; words[i]; i++)
        if (spelling_equal(words[i], text))
            return i;
    return -1;
}

static bool parse_bool(bool *field, const char *text, Error *error) {
    static const char *const WORDS[] = {"false", "true", "f", "t", "0", "1", NULL};
    int index = find_word(WORDS, text);
    if (index < 0)
        return error_usage(error, "that is neither true nor false. Use one of those.");
    *field = index % 2;
    return true;
}

static bool parse_choice(int *field, OptionId id, const char *text, Error *error) {
    static const char *const KERAS_ALIASES[] = {
        "experimentalsgd", "experimentaladam", "experimentaladagrad", "experimentaladadelta", NULL};
    bool is_alias = id == OPTION_opt_name && find_word(KERAS_ALIASES, text) >= 0;
    int index = find_word(option_choices(id), is_alias ? text + strlen("experimental") : text);
    if (index >= 0) {
        *field = index;
        return true;
    }
    Buffer choices = {0};
    spelling_join(&choices, option_choices(id), ", ");
    error_usage(error, "there is no such choice. Use one of %s.", buffer_text(&choices));
    buffer_free(&choices);
    return false;
}

static bool parse_string(char *field, OptionId id, const char *text, Error *error) {
    const Option *option = &OPTIONS[id];
    char letters[MAX_BLOCKS + 1];
    if (option->type == TYPE_PATTERN) {
        if (!pattern_expand(letters, text, error))
            return false;
        text = letters;
    }
    size_t length = strlen(text);
    if (length >= option->size)
        return error_usage(error, "that is over %zu bytes long. Shorten it.", option->size - 1);
    if (id == OPTION_model_name &&
        (strchr(text, '/') || strcmp(text, ".") == 0 || strcmp(text, "..") == 0))
        return error_usage(error, "that is a path, not a name. Use --run_dir for a path.");
    memmove(field, text, length + 1);
    memset(field + length, 0, option->size - length);
    return true;
}

static bool parse(void *field, OptionId id, const char *text, Error *error) {
    if (option_is_string(id))
        return parse_string(field, id, text, error);
    if (option_choices(id))
        return parse_choice(field, id, text, error);
    if (OPTIONS[id].type == TYPE_BOOL)
        return parse_bool(field, text, error);
    if (OPTIONS[id].type == TYPE_LIST)
        return parse_list(field, id, text, error);
    return parse_scalar(field, id, text, error);
}

bool settings_set(Settings *settings, OptionId id, const char *text, Error *error) {
    enum { SHOWN = 60 };
    if (!parse(option_field(settings, id), id, text, error))
        return error_usage(error, "--%s=%.*s%s: %s", OPTIONS[id].name, SHOWN, text,
                           strlen(text) > SHOWN ? "..." : "", error->message);
    settings->origins[id] = ORIGIN_FLAG;
    return true;
}
