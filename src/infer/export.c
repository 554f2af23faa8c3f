/* The Python that reads these files is in assets/export. */
#include "parxl/infer/export.h"

#include "parxl/base/memory.h"
#include "parxl/model/layout.h"
#include "parxl/status/json_fields.h"
#include "parxl/tokenizer/row.h"
#include "parxl/tokenizer/token_text.h"
#include "parxl/tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const unsigned char LAYERS[] = {
#include "layers_parxl.py.inc"
    0};
static const unsigned char MODELING[] = {
#include "modeling_parxl.py.inc"
    0};
static const unsigned char ENCODER[] = {
#include "encoder_parxl.py.inc"
    0};
static const unsigned char TOKENIZATION[] = {
#include "tokenization_parxl.py.inc"
    0};

#define WEIGHTS_FILE "model.safetensors"
#define UNFINISHED_FILE "parxl.exporting" /* there until the export is whole */

static bool is_encoder(const ModelFile *file) {
    return OBJECTIVE_TRAITS[file->settings.objective].reads_rows;
}

static bool is_classifier(const ModelFile *file) {
    return file->settings.objective == OBJECTIVE_CLASSIFY;
}

/* As tokenization_parxl.py knows it. */
static const char *scheme_name(const Tokenizer *tokenizer) {
    static const char *const NAMES[SCHEME_COUNT] = {[SCHEME_BYTES] = "bytes",
                                                    [SCHEME_WORDS] = "words",
                                                    [SCHEME_SUBWORDS] = "subwords",
                                                    [SCHEME_IDS] = "ids",
                                                    [SCHEME_WORDPIECE] = "wordpiece"};
    const char *name = NAMES[tokenizer->vocabulary->id];
    return name ? name : "sentencepiece";
}

/* The first id that reads as these bytes at the start of a line, or -1. */
static int32_t find_token(const Tokenizer *tokenizer, const char *bytes, size_t size) {
    Buffer text = {0};
    int32_t found = -1;
    for (int32_t id = 0; found < 0 && id < tokenizer_size(tokenizer); id++) {
        buffer_truncate(&text, 0);
        tokenizer_append_text(tokenizer, &text, id, tokenizer->vocabulary->id == SCHEME_WORDS);
        found = text.size == size && memcmp(buffer_text(&text), bytes, size) == 0 ? id : -1;
    }
    buffer_free(&text);
    return found;
}

static int32_t unknown_id(const Tokenizer *tokenizer) {
    const char *text = tokenizer->vocabulary->id == SCHEME_WORDPIECE ? " [UNK]" : "<unk>";
    return find_token(tokenizer, text, strlen(text));
}

/* Training scripts give padding no loss, so it is a token that texts lack, as far as there is one:
 * [PAD], the NUL byte, a piece without text, the unknown token, or else the rarest. */
static int32_t padding_id(const Tokenizer *tokenizer) {
    int32_t id = tokenizer_special(tokenizer, SPECIAL_PAD);
    id = id >= 0 ? id : find_token(tokenizer, "\0", 1);
    id = id >= 0 ? id : find_token(tokenizer, "", 0);
    id = id >= 0 ? id : unknown_id(tokenizer);
    return id >= 0 ? id : tokenizer_size(tokenizer) - 1;
}

static cJSON *token_name(const Tokenizer *tokenizer, int32_t id) {
    Buffer name = {0};
    token_append_name(&name, tokenizer, id);
    cJSON *item = name.failed ? NULL : cJSON_CreateString(buffer_text(&name));
    buffer_free(&name);
    return item;
}

/* Frees the object. */
static void print_indented(Buffer *text, cJSON *object, bool is_whole) {
    char *printed = is_whole ? cJSON_Print(object) : NULL;
    buffer_printf(text, "%s\n", printed ? printed : "");
    text->failed |= !printed;
    cJSON_free(printed);
    cJSON_Delete(object);
}

static void write_vocabulary(Buffer *text, const ModelFile *file) {
    const Tokenizer *tokenizer = file->tokenizer;
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    cJSON *object = cJSON_CreateObject();
    bool ok =
        cJSON_AddStringToObject(object, "scheme", scheme_name(tokenizer)) &&
        cJSON_AddBoolToObject(object, "lowercase", vocabulary->lowercase) &&
        cJSON_AddBoolToObject(object, "strips_accents", vocabulary->strips_accents) &&
        cJSON_AddBoolToObject(object, "composes", vocabulary->composes) &&
        fields_add(object, "specials",
                   cJSON_CreateStringArray(SPECIAL_NAMES, is_encoder(file) ? ADDED_SPECIALS : 0)) &&
        cJSON_AddBoolToObject(object, "reads_masks", is_encoder(file) && !is_classifier(file)) &&
        cJSON_AddBoolToObject(object, "has_line_end", vocabulary->line_end >= 0) &&
        cJSON_AddBoolToObject(object, "spaces_words",
                              vocabulary->scheme->spaces_words || !tokenizer_knows_text(tokenizer));
    cJSON *tokens = cJSON_AddArrayToObject(object, "tokens");
    for (int32_t id = 0; ok && id < vocabulary->size; id++)
        ok = tokens && cJSON_AddItemToArray(tokens, token_name(tokenizer, id));
    ok =
        ok && fields_add(object, "ranks", cJSON_CreateIntArray(tokenizer->order, vocabulary->size));
    fields_print(text, object, ok);
}

static void write_sentencepiece(Buffer *bytes, const ModelFile *file) {
    size_t size;
    const char *model = vocabulary_payload(file->tokenizer->vocabulary, &size);
    if (strcmp(scheme_name(file->tokenizer), "sentencepiece") == 0)
        buffer_append(bytes, model, size);
}

static bool add_special_names(cJSON *object, const ModelFile *file) {
    int32_t start = tokenizer_start_id(file->tokenizer);
    if (!is_encoder(file))
        return fields_add(object, "bos_token", token_name(file->tokenizer, start)) &&
               fields_add(object, "eos_token", token_name(file->tokenizer, start));
    const char *const inputs[] = {"input_ids", "token_type_ids", "attention_mask"};
    return cJSON_AddStringToObject(object, "cls_token", SPECIAL_NAMES[SPECIAL_CLS]) &&
           cJSON_AddStringToObject(object, "sep_token", SPECIAL_NAMES[SPECIAL_SEP]) &&
           cJSON_AddStringToObject(object, "mask_token", SPECIAL_NAMES[SPECIAL_MASK]) &&
           cJSON_AddNumberToObject(object, "model_max_length", file->settings.seq_len) &&
           fields_add(object, "model_input_names",
                      cJSON_CreateStringArray(inputs, COUNT_OF(inputs)));
}

static void write_tokenizer_config(Buffer *text, const ModelFile *file) {
    const Tokenizer *tokenizer = file->tokenizer;
    int32_t unknown = unknown_id(tokenizer);
    cJSON *object = cJSON_Parse(
        "{\"tokenizer_class\": \"ParxlTokenizer\", \"split_special_tokens\": true,"
        " \"auto_map\": {\"AutoTokenizer\": [\"tokenization_parxl.ParxlTokenizer\", null]}}");
    bool ok = add_special_names(object, file) &&
              fields_add(object, "pad_token", token_name(tokenizer, padding_id(tokenizer))) &&
              (unknown < 0 || fields_add(object, "unk_token", token_name(tokenizer, unknown)));
    print_indented(text, object, ok);
}

static bool add_start_and_padding(cJSON *object, const Tokenizer *tokenizer) {
    return cJSON_AddNumberToObject(object, "bos_token_id", tokenizer_start_id(tokenizer)) &&
           cJSON_AddNumberToObject(object, "pad_token_id", padding_id(tokenizer));
}

/* It has no EOS, so that a text goes on past the end of a line as in `parxl generate`. */
static void write_generation_config(Buffer *text, const ModelFile *file) {
    if (is_encoder(file))
        return;
    cJSON *object = cJSON_CreateObject();
    print_indented(text, object, add_start_and_padding(object, file->tokenizer));
}

/* The classes that the folder loads as. */
static bool add_classes(cJSON *object, const ModelFile *file) {
    const char *own = is_classifier(file) ? "ParxlForSequenceClassification"
                      : is_encoder(file)  ? "ParxlForMaskedLM"
                                          : "ParxlForCausalLM";
    const struct {
        const char *key, *name;
        bool suits;
    } classes[] = {
        {"AutoConfig", "modeling_parxl.ParxlConfig", true},
        {"AutoModelForCausalLM", "modeling_parxl.ParxlForCausalLM", !is_encoder(file)},
        {"AutoModel", "encoder_parxl.ParxlModel", is_encoder(file)},
        {"AutoModelForMaskedLM", "encoder_parxl.ParxlForMaskedLM",
         is_encoder(file) && !is_classifier(file)},
        {"AutoModelForSequenceClassification", "encoder_parxl.ParxlForSequenceClassification",
         is_encoder(file)},
    };
    bool ok = fields_add(object, "architectures", cJSON_CreateStringArray(&own, 1));
    cJSON *map = cJSON_AddObjectToObject(object, "auto_map");
    for (size_t i = 0; ok && i < COUNT_OF(classes); i++)
        ok = !classes[i].suits || cJSON_AddStringToObject(map, classes[i].key, classes[i].name);
    return ok;
}

static bool add_labels(cJSON *object, const Tokenizer *tokenizer) {
    cJSON *names = cJSON_AddObjectToObject(object, "id2label");
    cJSON *numbers = cJSON_AddObjectToObject(object, "label2id");
    for (int label = 0; label < tokenizer_label_count(tokenizer); label++) {
        char key[16];
        snprintf(key, sizeof key, "%d", label);
        if (!cJSON_AddStringToObject(names, key, tokenizer_label(tokenizer, label)) ||
            !cJSON_AddNumberToObject(numbers, tokenizer_label(tokenizer, label), label))
            return false;
    }
    return true;
}

static bool add_objective(cJSON *object, const ModelFile *file) {
    const Tokenizer *tokenizer = file->tokenizer;
    if (!is_encoder(file))
        return add_start_and_padding(object, tokenizer) &&
               cJSON_AddNumberToObject(object, "eos_token_id", tokenizer_start_id(tokenizer));
    Setting_PATTERN generator = "";
    if (file->settings.objective == OBJECTIVE_ELECTRA)
        branch_drop_identity(generator, file->settings.generator_architecture);
    return cJSON_AddNumberToObject(object, "pad_token_id", padding_id(tokenizer)) &&
           cJSON_AddStringToObject(object, "generator_blocks", generator) &&
           cJSON_AddNumberToObject(object, "ngram_buckets", file->model->shape.ngram_buckets) &&
           (!is_classifier(file) || add_labels(object, tokenizer));
}

static void write_config(Buffer *text, const ModelFile *file) {
    const Model *model = file->model;
    const Settings *s = &file->settings;
    const struct {
        const char *key;
        double value;
    } numbers[] = {{"vocab_size", s->vocab_size},     {"d_model", s->d_model},
                   {"num_heads", s->num_heads},       {"d_ffn", s->d_ffn},
                   {"num_layers", model->blocks},     {"seq_len", s->seq_len},
                   {"mem_len", s->mem_len},           {"eval_mem_len", s->eval_mem_len},
                   {"dropout_rate", s->dropout_rate}, {"pointer_len", model->shape.pointer_len}};
    char blocks[MAX_BLOCKS + 1];
    model_architecture(blocks, model);
    for (int block = 0; block < model->blocks; block++)
        if (model->layout->blocks[block].is_mixed)
            blocks[block] = '?';
    int widths[MAX_CUTOFFS] = {0}, tails = model->layout->tails;
    for (int tail = 0; tail < tails; tail++)
        widths[tail] = model->layout->clusters[tail + 1].width;
    cJSON *object = cJSON_Parse("{\"model_type\": \"parxl\", \"dtype\": \"float32\"}");
    bool ok = add_classes(object, file) && cJSON_AddStringToObject(object, "blocks", blocks) &&
              cJSON_AddStringToObject(object, "norm", s->norm == NORM_PRE ? "pre" : "post") &&
              cJSON_AddBoolToObject(object, "tie_embeddings", s->tie_embeddings) &&
              fields_add(object, "cutoffs", cJSON_CreateIntArray(s->cutoffs.values, tails)) &&
              fields_add(object, "proj_dims", cJSON_CreateIntArray(widths, tails));
    for (size_t i = 0; ok && i < COUNT_OF(numbers); i++)
        ok = cJSON_AddNumberToObject(object, numbers[i].key, numbers[i].value);
    print_indented(text, object, ok && add_objective(object, file));
}

static void write_encoder_code(Buffer *text, const ModelFile *file) {
    if (is_encoder(file))
        buffer_printf(text, "%s", (const char *)ENCODER);
}

/* Without the last, the folder does not load, so half an export is never taken for a model. */
static const struct {
    const char *name;
    void (*write)(Buffer *content, const ModelFile *file); /* an empty file is left out */
    const unsigned char *text;
} FILES[] = {
    {"layers_parxl.py", NULL, LAYERS},
    {"modeling_parxl.py", NULL, MODELING},
    {"encoder_parxl.py", write_encoder_code, NULL},
    {"tokenization_parxl.py", NULL, TOKENIZATION},
    {"README.md", model_card_write, NULL},
    {"vocab.json", write_vocabulary, NULL},
    {"sentencepiece.model", write_sentencepiece, NULL},
    {"tokenizer_config.json", write_tokenizer_config, NULL},
    {"generation_config.json", write_generation_config, NULL},
    {"config.json", write_config, NULL},
};

static bool write_file(const char *folder, size_t index, const ModelFile *file, Error *error) {
    const Path path = path_in(folder, FILES[index].name);
    Buffer content = {0};
    if (FILES[index].write)
        FILES[index].write(&content, file);
    else
        buffer_printf(&content, "%s", (const char *)FILES[index].text);
    bool ok =
        (!content.failed || error_out_of_memory(error, path.text)) &&
        (!content.size || file_replace(path.text, content.data, content.size, FILE_DURABLE, error));
    buffer_free(&content);
    return ok;
}

/* A temperature only serves the search, and the heads for replaced tokens and for next sentences
 * only pre-training. */
static bool is_exported(const Tensor *tensor, const Model *model) {
    const char *name = tensor->name;
    return tensor->role != ROLE_LOG_TAU && strstr(name, "detect") != name &&
           (strstr(name, "classify.") != name || model->shape.objective == OBJECTIVE_CLASSIFY);
}

static bool write_weights(const char *folder, const Model *model, Error *error) {
    StoredTensor *tensors = memory_array((size_t)model->tensor_count, sizeof *tensors);
    if (!tensors)
        return error_out_of_memory(error, "the export");
    SafetensorsContent content = {tensors, 0, &(MetadataEntry){"format", "pt"},
                                  .metadata_count = 1};
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++)
        if (is_exported(t, model))
            tensors[content.tensor_count++] = model_file_tensor(model, t);
    bool ok = safetensors_write(path_in(folder, WEIGHTS_FILE).text, &content, error);
    free(tensors);
    return ok;
}

static void remove_file(const char *folder, const char *name) {
    char temporary[PATH_SIZE];
    unlink(path_in(folder, name).text);
    if (path_format(temporary, &(Error){0}, "%s/%s" FILE_TEMPORARY_SUFFIX, folder, name))
        unlink(temporary);
}

static void remove_export(const char *folder) {
    for (size_t i = COUNT_OF(FILES); i-- > 0;)
        remove_file(folder, FILES[i].name);
    remove_file(folder, WEIGHTS_FILE);
    remove_file(folder, UNFINISHED_FILE);
}

/* A run folder has files of the same names, and an earlier export may have been trained further.
 * Only what a killed export left is cleared away. */
static bool claim_folder(const char *folder, Error *error) {
    const Path mark = path_in(folder, UNFINISHED_FILE);
    FolderList list;
    if (!folder_create(folder, error))
        return false;
    if (path_exists(mark.text))
        remove_export(folder);
    remove_file(folder, UNFINISHED_FILE);
    if (!folder_list(&list, folder, error))
        return false;
    bool ok = list.count == 0 ||
              error_set(error,
                        "%s has files in it already, such as %s. Name a new folder, or "
                        "remove this one.",
                        folder, list.names[0]);
    folder_list_free(&list);
    return ok && file_replace(mark.text, "", 0, FILE_DURABLE, error);
}

bool export_model(const char *folder, const ModelFile *file, Error *error) {
    if (!claim_folder(folder, error))
        return false;
    bool ok = write_weights(folder, file->model, error);
    for (size_t i = 0; ok && i < COUNT_OF(FILES); i++)
        ok = write_file(folder, i, file, error);
    if (ok)
        remove_file(folder, UNFINISHED_FILE);
    else
        remove_export(folder);
    return ok;
}
