#include "parxl/config/json.h"

#include "parxl/base/memory.h"
#include "parxl/base/utf8.h"
#include "parxl/config/option.h"

#include <cJSON.h>
#include <errno.h>
#include <math.h>
#include <string.h>

/* A file name may hold any bytes, and JSON only Unicode. A byte outside UTF-8 is written as the
 * private-use character STRAY_BYTES + byte, and so is each byte of such a character itself. */
enum { STRAY_BYTES = 0xEF00 };

static bool stands_for_byte(uint32_t code) {
    return code >= STRAY_BYTES + 0x80 && code <= STRAY_BYTES + 0xFF;
}

static void write_string(Buffer *json, const char *text) {
    buffer_printf(json, "\"");
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t code = 0;
        int length = utf8_decode(&code, text, (size_t)(end - text));
        if (length <= 0 || stands_for_byte(code)) {
            buffer_printf(json, "\\u%04x", STRAY_BYTES + (unsigned char)*text);
            length = 1;
        } else if (utf8_is_control(code)) {
            buffer_printf(json, "\\u%04x", (unsigned)code);
        } else {
            buffer_printf(json, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", length, text);
        }
        text += length;
    }
    buffer_printf(json, "\"");
}

static void read_string(Buffer *value, const char *text) {
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t code = 0;
        int length = utf8_decode(&code, text, (size_t)(end - text));
        bool is_stray = length > 0 && stands_for_byte(code);
        buffer_printf(value, "%c", is_stray ? (char)(code - STRAY_BYTES) : *text);
        text += is_stray ? length : 1;
    }
}

static void write_texts(Buffer *json, char *texts) {
    const char *before = "[";
    for (char *rest, *text = strtok_r(texts, TEXTS_SEPARATOR, &rest); text;
         text = strtok_r(NULL, TEXTS_SEPARATOR, &rest), before = ", ") {
        buffer_printf(json, "%s", before);
        write_string(json, text);
    }
    buffer_printf(json, "]");
}

static void write_value(Buffer *json, const Settings *settings, OptionId id) {
    OptionText value = option_text(settings, id);
    if (OPTIONS[id].type == TYPE_TEXTS && strstr(value.text, TEXTS_SEPARATOR))
        write_texts(json, value.text);
    else if (option_is_string(id) || option_choices(id) || strcmp(value.text, "auto") == 0)
        write_string(json, value.text);
    else if (OPTIONS[id].type == TYPE_LIST)
        buffer_printf(json, "[%s]", strcmp(value.text, "none") == 0 ? "" : value.text);
    else
        buffer_printf(json, "%s", value.text);
}

void settings_to_json(Buffer *json, const Settings *settings, SettingsSelection selection) {
    const char *separator = "";
    buffer_printf(json, "{");
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        if (OPTIONS[id].resume == RESUME_INVOCATION ||
            (selection == SETTINGS_GIVEN && !settings_is_given(settings, id)))
            continue;
        buffer_printf(json, "%s\n  \"%s\": ", separator, OPTIONS[id].name);
        write_value(json, settings, id);
        separator = ",";
    }
    buffer_printf(json, "\n}\n");
}

static bool refuse_at(const char *json, const char *place, const char *cause, Error *error) {
    int line = 1;
    for (; json < place; json++)
        line += *json == '\n';
    return error_usage(error, "line %d: %s", line, cause);
}

/* Why JSON cannot have this outside a string, or NULL. `last` is the mark before it. */
static const char *slip_between_strings(const char *at, char last) {
    if (*at == '#' || *at == '/')
        return "JSON has no comments. Remove this one.";
    if (*at == '\'' || (unsigned char)*at >= 0x80)
        return "JSON takes only plain double quotes (\") and spaces. Type them again.";
    if (*at == '`')
        return "this is Markdown's fence, not JSON. Remove the lines of backticks.";
    if (strchr("TFNI", *at))
        return "JSON has no True, False, None, NaN or Infinity. Use true, false, null or a number.";
    if ((*at == '}' || *at == ']') && last == ',')
        return "JSON allows no comma before a closing bracket. Remove it.";
    return NULL;
}

/* No setting has a use for \t or \n, so they are taken for parts of a Windows path. */
static const char *slip_in_escape(const char *at, const char *end) {
    char escape[7] = "";
    memcpy(escape, at, (size_t)MIN(end - at, 6));
    if (strcmp(escape, "\\u0000") == 0)
        return "a setting cannot hold a NUL character. Remove it.";
    bool is_code = escape[1] == 'u' && strspn(escape + 2, "0123456789abcdefABCDEF") == 4;
    if (!is_code && escape[1] != '"' && escape[1] != '\\' && escape[1] != '/')
        return "a backslash starts an escape in JSON. Write it as \\\\, or use /.";
    return NULL;
}

/* Finds, in a file that a person wrote, what cJSON would let through, or would refuse without
 * naming the cause. */
static bool check_text(const char *json, size_t size, Error *error) {
    bool in_string = false;
    char last = '\0';
    int depth = 0;
    for (const char *at = json, *end = json + size; at < end; at++) {
        const char *slip = NULL;
        if (*at == '\0') {
            slip = "there is a NUL byte. Save the file as text.";
        } else if (in_string && *at == '\\') {
            slip = slip_in_escape(at++, end);
        } else if (in_string) {
            in_string = *at != '"';
        } else if ((unsigned char)*at > ' ') {
            slip = slip_between_strings(at, last);
            last = *at;
            in_string = last == '"';
            depth += (last == '{' || last == '[') - (last == '}' || last == ']');
        }
        if (depth > CONFIG_NESTING_LIMIT)
            slip = "brackets are nested too deep. Use one flat object of flag names and values.";
        if (slip)
            return refuse_at(json, at, slip, error);
    }
    return last || error_usage(error, "it is empty. Write {} for no settings.");
}

static cJSON *parse_object(const char *json, size_t size, Error *error) {
    const char *end = json;
    errno = 0;
    cJSON *object = cJSON_ParseWithLengthOpts(json, size, &end, false);
    if (!object && errno == ENOMEM) {
        error_out_of_memory(error, "the settings");
        return NULL;
    }
    while (object && end < json + size && (unsigned char)*end <= ' ')
        end++;
    if (cJSON_IsObject(object) && end == json + size)
        return object;
    refuse_at(json, cJSON_IsArray(object) ? json : end,
              "this is not one JSON object. Write it as {\"d_model\": 128, \"norm\": \"pre\"}.",
              error);
    cJSON_Delete(object);
    return NULL;
}

static bool spell_number(Buffer *value, const cJSON *item) {
    double number = item->valuedouble;
    buffer_printf(value, number == floor(number) && fabs(number) < 1e18 ? "%.0f" : "%.17g", number);
    return cJSON_IsNumber(item);
}

/* The value as a command line would give it; false if JSON's type does not suit the option. */
static bool spell_value(Buffer *value, const cJSON *item, OptionId id) {
    bool is_list = OPTIONS[id].type == TYPE_LIST, is_texts = OPTIONS[id].type == TYPE_TEXTS;
    if (cJSON_IsString(item)) {
        read_string(value, item->valuestring);
        return true;
    }
    if (cJSON_IsBool(item)) {
        buffer_printf(value, "%s", cJSON_IsTrue(item) ? "true" : "false");
        return OPTIONS[id].type == TYPE_BOOL;
    }
    if (cJSON_IsNull(item) || (is_list && cJSON_IsArray(item) && !item->child)) {
        buffer_printf(value, "%s", is_list ? "none" : "");
        return is_list || option_is_string(id);
    }
    if (!cJSON_IsArray(item))
        return spell_number(value, item);
    for (const cJSON *element = item->child; element; element = element->next) {
        if (cJSON_IsString(element))
            read_string(value, element->valuestring);
        else if (!spell_number(value, element))
            return false;
        if (element->next)
            buffer_printf(value, "%s", is_texts ? TEXTS_SEPARATOR : ",");
    }
    return is_list || is_texts;
}

static bool apply_item(Settings *settings, const cJSON *item, OptionId id, Error *error) {
    Buffer value = {0};
    bool ok = spell_value(&value, item, id);
    if (!ok) {
        Settings defaults;
        settings_default(&defaults);
        buffer_truncate(&value, 0);
        write_value(&value, &defaults, id);
        error_usage(error, "\"%s\" has the wrong type of value. Write it as \"%s\": %s.",
                    item->string, item->string, buffer_text(&value));
    } else if (value.failed) {
        ok = error_out_of_memory(error, "a setting");
    } else {
        ok = settings_set(settings, id, buffer_text(&value), error);
    }
    buffer_free(&value);
    return ok;
}

static bool refuse_key(const char *key, Error *error) {
    if (option_find(key) == OPTION_config)
        return error_usage(error, "one config file cannot name another. Remove \"config\".");
    const char *nearest = option_nearest(key, FOR_TRAIN | FOR_BENCH);
    if (nearest)
        return error_usage(error, "unknown key \"%.60s\". Did you mean \"%s\"?", key, nearest);
    return error_usage(error, "unknown key \"%.60s\". parxl train --helpfull lists the keys.", key);
}

/* What a run stores of its settings has ORIGIN_STORED, and what it stores of its flags ORIGIN_FLAG.
 */
static bool apply_object(Settings *settings, const char *json, size_t size, Origin origin,
                         Error *error) {
    cJSON *object = parse_object(json, size, error);
    bool ok = object != NULL, is_seen[OPTION_COUNT] = {0};
    for (const cJSON *item = ok ? object->child : NULL; ok && item; item = item->next) {
        OptionId id = option_find(item->string);
        bool is_stored = id != OPTION_COUNT && OPTIONS[id].resume != RESUME_INVOCATION;
        if (origin == ORIGIN_FLAG && !is_stored)
            continue;
        if (origin == ORIGIN_STORED && !is_stored) {
            ok = error_set_kind(error, ERROR_TOO_NEW, "\"%.60s\"", item->string);
        } else if (id == OPTION_COUNT || id == OPTION_config) {
            ok = refuse_key(item->string, error);
        } else if (is_seen[id]) {
            ok = error_usage(error, "\"%s\" stands twice. Remove one.", item->string);
        } else {
            ok = apply_item(settings, item, id, error);
            settings->origins[id] = origin;
            is_seen[id] = true;
        }
    }
    cJSON_Delete(object);
    return ok;
}

bool settings_from_json(Settings *settings, const char *json, SettingsSelection selection,
                        const char *name, Error *error) {
    Origin origin = selection == SETTINGS_GIVEN ? ORIGIN_FLAG : ORIGIN_STORED;
    settings_default(settings);
    /* An option that the file lacks is as settled as the others: the run was made without it. */
    for (OptionId id = 0; origin == ORIGIN_STORED && id < OPTION_COUNT; id++)
        settings->origins[id] = ORIGIN_STORED;
    if (apply_object(settings, json, strlen(json), origin, error))
        return true;
    if (error->kind == ERROR_TOO_NEW)
        return error_set_kind(
            error, ERROR_TOO_NEW,
            "%s needs the option %s, which this parxl does not know. Upgrade parxl.", name,
            error->message);
    return error_set_kind(error, ERROR_DAMAGED, "the settings in %s cannot be read: %s", name,
                          error->message);
}

bool settings_apply_config(Settings *settings, const char *json, size_t size, const char *name,
                           Error *error) {
    return (check_text(json, size, error) &&
            apply_object(settings, json, size, ORIGIN_FILE, error)) ||
           error_usage(error, "%s: %s", name, error->message);
}
