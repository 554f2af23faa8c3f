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

/* As a member of an object, or without a key as an item of a list. */
static void add_token(Buffer *json, const char *key, const Tokenizer *tokenizer, int32_t id) {
    Buffer name = {0};
    token_append_name(&name, tokenizer, id);
    if (key)
        json_printf(json, "%s:", key);
    json_printf(json, "%s", buffer_text(&name));
    json->failed |= name.failed;
    buffer_free(&name);
}

static void add_numbers(Buffer *json, const char *key, const int32_t *numbers, int count) {
    json_printf(json, "%s:[", key);
    for (int i = 0; i < count; i++)
        json_printf(json, "%d", numbers[i]);
    json_printf(json, "]");
}

/* Closes an object that people may read or edit. */
static void close_and_indent(Buffer *json) {
    json_printf(json, "}");
    cJSON *object = cJSON_Parse(buffer_text(json));
    char *printed = cJSON_Print(object);
    buffer_truncate(json, 0);
    buffer_printf(json, "%s\n", printed ? printed : "");
    json->failed |= !printed;
    cJSON_free(printed);
    cJSON_Delete(object);
}

static void write_vocabulary(Buffer *json, const ModelFile *file) {
    const Tokenizer *tokenizer = file->tokenizer;
    const Vocabulary *vocabulary = tokenizer->vocabulary;
    json_printf(json, "{'scheme':%s,'lowercase':%i,'strips_accents':%i,'composes':%i",
                scheme_name(tokenizer), vocabulary->lowercase, vocabulary->strips_accents,
                vocabulary->composes);
    json_printf(json, "'specials':[");
    for (int i = 0; is_encoder(file) && i < ADDED_SPECIALS; i++)
        json_printf(json, "%s", SPECIAL_NAMES[i]);
    json_printf(json, "]");
    json_printf(json, "'reads_masks':%i,'has_line_end':%i,'spaces_words':%i,'tokens':[",
                objective_traits(&file->settings)->masks_tokens, vocabulary->line_end >= 0,
                vocabulary->scheme->spaces_words || !tokenizer_knows_text(tokenizer));
    for (int32_t id = 0; id < vocabulary->size; id++)
        add_token(json, NULL, tokenizer, id);
    json_printf(json, "]");
    add_numbers(json, "ranks", tokenizer->order, vocabulary->size);
    json_printf(json, "}\n");
}

static void write_sentencepiece(Buffer *bytes, const ModelFile *file) {
    size_t size;
    const char *model = vocabulary_payload(file->tokenizer->vocabulary, &size);
    if (strcmp(scheme_name(file->tokenizer), "sentencepiece") == 0)
        buffer_append(bytes, model, size);
}

static void write_tokenizer_config(Buffer *json, const ModelFile *file) {
    const Tokenizer *tokenizer = file->tokenizer;
    int32_t unknown = unknown_id(tokenizer);
    json_printf(json, "{'tokenizer_class':'ParxlTokenizer','split_special_tokens':true,"
                      "'auto_map':{'AutoTokenizer':['tokenization_parxl.ParxlTokenizer',null]}");
    if (is_encoder(file)) {
        json_printf(json, "'cls_token':%s,'sep_token':%s,'mask_token':%s",
                    SPECIAL_NAMES[SPECIAL_CLS], SPECIAL_NAMES[SPECIAL_SEP],
                    SPECIAL_NAMES[SPECIAL_MASK]);
        json_printf(json, "'model_max_length':%d", file->settings.seq_len);
        json_printf(json, "'model_input_names':['input_ids','token_type_ids','attention_mask']");
    } else {
        add_token(json, "bos_token", tokenizer, tokenizer_start_id(tokenizer));
        add_token(json, "eos_token", tokenizer, tokenizer_start_id(tokenizer));
    }
    add_token(json, "pad_token", tokenizer, padding_id(tokenizer));
    if (unknown >= 0)
        add_token(json, "unk_token", tokenizer, unknown);
    close_and_indent(json);
}

/* It has no EOS, so that a text goes on past the end of a line as in `parxl generate`. */
static void write_generation_config(Buffer *json, const ModelFile *file) {
    if (is_encoder(file))
        return;
    json_printf(json, "{'bos_token_id':%d,'pad_token_id':%d", tokenizer_start_id(file->tokenizer),
                padding_id(file->tokenizer));
    close_and_indent(json);
}

/* The classes that the folder loads as. */
static void add_classes(Buffer *json, const ModelFile *file) {
    json_printf(json, "'architectures':[%s],'auto_map':{'AutoConfig':'modeling_parxl.ParxlConfig'",
                is_classifier(file) ? "ParxlForSequenceClassification"
                : is_encoder(file)  ? "ParxlForMaskedLM"
                                    : "ParxlForCausalLM");
    if (is_encoder(file))
        json_printf(json, "'AutoModel':%s,'AutoModelForSequenceClassification':%s",
                    "encoder_parxl.ParxlModel", "encoder_parxl.ParxlForSequenceClassification");
    else
        json_printf(json, "'AutoModelForCausalLM':'modeling_parxl.ParxlForCausalLM'");
    if (objective_traits(&file->settings)->masks_tokens)
        json_printf(json, "'AutoModelForMaskedLM':'encoder_parxl.ParxlForMaskedLM'");
    json_printf(json, "}");
}

static void add_labels(Buffer *json, const Tokenizer *tokenizer) {
    json_printf(json, "'id2label':{");
    for (int label = 0; label < tokenizer_label_count(tokenizer); label++)
        json_printf(json, "'%d':%s", label, tokenizer_label(tokenizer, label));
    json_printf(json, "},'label2id':{");
    for (int label = 0; label < tokenizer_label_count(tokenizer); label++)
        json_printf(json, "%s:%d", tokenizer_label(tokenizer, label), label);
    json_printf(json, "}");
}

static void write_config(Buffer *json, const ModelFile *file) {
    const Model *model = file->model;
    const Settings *s = &file->settings;
    Setting_PATTERN blocks, generator = "";
    model_architecture(blocks, model);
    for (int block = 0; block < model->blocks; block++)
        if (model->layout->blocks[block].is_mixed)
            blocks[block] = '?';
    if (s->objective == OBJECTIVE_ELECTRA)
        branch_drop_identity(generator, s->generator_architecture);
    int widths[MAX_CUTOFFS] = {0}, tails = model->layout->tails;
    for (int tail = 0; tail < tails; tail++)
        widths[tail] = model->layout->clusters[tail + 1].width;
    json_printf(json, "{'model_type':'parxl','dtype':'float32'");
    add_classes(json, file);
    json_printf(json, "'blocks':%s,'num_layers':%d,'norm':%s,'tie_embeddings':%i", blocks,
                model->blocks, s->norm == NORM_PRE ? "pre" : "post", s->tie_embeddings);
    add_numbers(json, "cutoffs", s->cutoffs.values, tails);
    add_numbers(json, "proj_dims", widths, tails);
    json_printf(json, "'vocab_size':%d,'d_model':%d,'num_heads':%d,'d_ffn':%d,'dropout_rate':%g",
                s->vocab_size, s->d_model, s->num_heads, s->d_ffn, s->dropout_rate);
    json_printf(json, "'seq_len':%d,'mem_len':%d,'eval_mem_len':%d,'pointer_len':%d", s->seq_len,
                s->mem_len, s->eval_mem_len, model->shape.pointer_len);
    int32_t start = tokenizer_start_id(file->tokenizer);
    json_printf(json, "'pad_token_id':%d", padding_id(file->tokenizer));
    if (is_encoder(file))
        json_printf(json, "'generator_blocks':%s,'ngram_buckets':%d", generator,
                    model->shape.ngram_buckets);
    else
        json_printf(json, "'bos_token_id':%d,'eos_token_id':%d", start, start);
    if (is_classifier(file))
        add_labels(json, file->tokenizer);
    close_and_indent(json);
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
