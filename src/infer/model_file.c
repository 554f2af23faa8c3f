#include "parxl/infer/model_file.h"

#include "parxl/base/memory.h"
#include "parxl/base/run_files.h"
#include "parxl/config/json.h"
#include "parxl/config/option.h"
#include "parxl/store/checkpoints.h"

#include <cJSON.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const StoredTensor TOKENIZER_ORDER = {"tokenizer.order", DTYPE_I32, 1, {ANY_LENGTH}, NULL};
static const StoredTensor TOKENIZER_BLOB = {"tokenizer.model", DTYPE_U8, 1, {ANY_LENGTH}, NULL};

StoredTensor model_file_tensor(const Model *model, const Tensor *tensor) {
    return (StoredTensor){
        .name = tensor->name,
        .dtype = DTYPE_F32,
        .rank = tensor->rank,
        .shape = {tensor->rank == 2 ? tensor->rows : tensor->columns, tensor->columns},
        .data = model->weights + tensor->offset,
    };
}

static bool refuse_metadata(const ModelFile *file, const char *key, Error *error) {
    return error_set_kind(error, ERROR_DAMAGED,
                          "%s has no valid \"%s\" in its metadata. Use another copy of the file.",
                          file->file.path, key);
}

const char *model_file_text(const ModelFile *file, const char *key, Error *error) {
    const char *text = safetensors_metadata(&file->file, key);
    if (!text)
        refuse_metadata(file, key, error);
    return text;
}

bool model_file_numbers(const ModelFile *file, const char *key, double *numbers, int count,
                        Error *error) {
    return notes_numbers(numbers, count, file, key) == count || refuse_metadata(file, key, error);
}

static bool read_step(ModelFile *file, Error *error) {
    double step = 0;
    if (!model_file_numbers(file, "step", &step, 1, error))
        return false;
    if (!(step >= 0 && step <= MAX_SEED))
        return refuse_metadata(file, "step", error);
    file->step = (int64_t)step;
    return true;
}

static bool read_settings(ModelFile *file, Error *error) {
    Settings *settings = &file->settings;
    const char *json = model_file_text(file, "config", error);
    if (!json || !settings_from_json(settings, json, SETTINGS_ALL, file->file.path, error))
        return false;
    bool is_sound =
        settings_resolve(settings, error) && settings->vocab_size > 0 && !settings->cutoffs.is_auto;
    return is_sound || refuse_metadata(file, "config", error);
}

static bool read_tokenizer(ModelFile *file, Error *error) {
    StoredTensor wanted = TOKENIZER_ORDER;
    wanted.shape[0] = file->settings.vocab_size;
    const StoredTensor *order = safetensors_require(&file->file, &wanted, error);
    const StoredTensor *blob =
        order ? safetensors_require(&file->file, &TOKENIZER_BLOB, error) : NULL;
    if (!blob)
        return false;
    TokenizerPieces pieces = {order->data, stored_tensor_elements(order), blob->data,
                              stored_tensor_elements(blob)};
    file->tokenizer = tokenizer_import(pieces, file->file.path, error);
    return file->tokenizer != NULL;
}

/* Letters that a supernet of this depth has branches for. */
static bool read_stack(Setting_PATTERN letters, const cJSON *item, int blocks) {
    const char *text = cJSON_GetStringValue(item);
    int length = 0;
    while (text && (int)branch_of_letter(text[length]) < BRANCHES_SEARCHED)
        length++;
    return text && !text[length] && length == blocks &&
           snprintf(letters, sizeof(Setting_PATTERN), "%s", text) > 0;
}

static bool read_choice(ModelFile *file, Error *error) {
    const char *text = safetensors_metadata(&file->file, "choice");
    if (!text)
        return true;
    Choice *choice = &file->choice;
    int blocks = file->settings.architecture[0] ? -1 : file->settings.num_layers;
    cJSON *object = cJSON_Parse(text);
    const cJSON *others = cJSON_GetObjectItem(object, "runners_up");
    bool ok = read_stack(choice->stacks[choice->count++],
                         cJSON_GetObjectItem(object, "architecture"), blocks);
    for (const cJSON *item = others ? others->child : NULL;
         ok && item && choice->count < SHORTLIST_SIZE; item = item->next)
        ok = read_stack(choice->stacks[choice->count++], item, blocks);
    choice->loss = cJSON_GetNumberValue(cJSON_GetObjectItem(object, "loss"));
    choice->cost = cJSON_GetNumberValue(cJSON_GetObjectItem(object, "cost"));
    cJSON_Delete(object);
    return ok || refuse_metadata(file, "choice", error);
}

/* Its numbers come back to the bit, which cJSON's own printing does not promise. */
static void write_choice(Buffer *json, const Choice *choice) {
    buffer_printf(json, "{\"architecture\":\"%s\",\"loss\":", choice->stacks[0]);
    buffer_printf(json, isfinite(choice->loss) ? "%.17g" : "null", choice->loss);
    buffer_printf(json, ",\"cost\":%.17g,\"runners_up\":[", choice->cost);
    for (int i = 1; i < choice->count; i++)
        buffer_printf(json, "%s\"%s\"", i > 1 ? "," : "", choice->stacks[i]);
    buffer_printf(json, "]}");
}

ModelFile *model_file_adopt(SafetensorsFile *file, Error *error) {
    ModelFile *result = memory_array(1, sizeof *result);
    if (!result) {
        error_out_of_memory(error, file->path);
        safetensors_close(file);
        return NULL;
    }
    result->file = *file;
    *file = (SafetensorsFile){0};
    file_limit_readers(result->file.path);
    result->kind = model_file_text(result, "kind", error);
    if (!result->kind && safetensors_metadata(&result->file, "format"))
        error_usage(error, "%s is an export, which parxl does not read back. Name the run instead.",
                    result->file.path);
    if (result->kind && read_step(result, error) && read_settings(result, error) &&
        read_choice(result, error) && read_tokenizer(result, error))
        return result;
    model_file_free(result);
    return NULL;
}

bool model_file_read_weights(const ModelFile *file, Model *model, Error *error) {
    for (int i = 0; i < model->tensor_count; i++) {
        const Tensor *tensor = &model->tensors[i];
        StoredTensor wanted = model_file_tensor(model, tensor);
        const StoredTensor *found = safetensors_require(&file->file, &wanted, error);
        if (!found)
            return false;
        memcpy(model->weights + tensor->offset, found->data, stored_tensor_bytes(found));
    }
    return true;
}

ModelFile *model_file_load(const char *model, const Progress *progress, Error *error) {
    SafetensorsFile opened = {0};
    if (!checkpoint_open_model(&opened, model, progress, error))
        return NULL;
    ModelFile *file = model_file_adopt(&opened, error);
    if (!file)
        return NULL;
    file->model = model_create(model_shape(&file->settings), error);
    if (file->model && model_file_read_weights(file, file->model, error)) {
        choice_architecture(file->architecture, &file->choice, file->model);
        return file;
    }
    model_file_free(file);
    return NULL;
}

/* People pass model files on, and a path has the user's name in it. */
static void keep_only_names(Settings *settings) {
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        char *path = option_field(settings, id);
        if (OPTIONS[id].type != TYPE_PATH)
            continue;
        path_trim_slashes(path);
        memmove(path, path_name(path), strlen(path_name(path)) + 1);
    }
}

void model_file_find_paths(ModelFile *file) {
    const Path path = path_beside(file->file.path, RUN_CONFIG_FILE);
    Buffer json = {0};
    Settings run;
    Error unused;
    if (file_read(&json, path.text, CONFIG_SIZE_LIMIT, &unused) &&
        settings_from_json(&run, buffer_text(&json), SETTINGS_ALL, path.text, &unused)) {
        Settings names = run;
        keep_only_names(&names);
        for (OptionId id = 0; id < OPTION_COUNT; id++)
            if (OPTIONS[id].type == TYPE_PATH && option_equal(&names, &file->settings, id))
                option_copy(&file->settings, &run, id);
    }
    buffer_free(&json);
}

void model_file_free(ModelFile *file) {
    if (!file)
        return;
    model_free(file->model);
    tokenizer_free(file->tokenizer);
    safetensors_close(&file->file);
    free(file);
}

static StoredTensor filled(StoredTensor vector, const void *data, size_t length) {
    vector.shape[0] = (int64_t)length;
    vector.data = data;
    return vector;
}

/* The caller frees them. */
static StoredTensor *list_tensors(size_t *count, const ModelFileSpec *spec) {
    const Model *model = spec->model;
    *count = (size_t)model->tensor_count + spec->tensor_count + 2;
    StoredTensor *tensors = memory_array(*count, sizeof *tensors), *next = tensors;
    if (!tensors)
        return NULL;
    for (int i = 0; i < model->tensor_count; i++)
        *next++ = model_file_tensor(model, &model->tensors[i]);
    for (size_t i = 0; i < spec->tensor_count; i++)
        *next++ = spec->tensors[i];
    TokenizerPieces pieces = tokenizer_export(spec->tokenizer);
    next[0] = filled(TOKENIZER_ORDER, pieces.order, pieces.order_count);
    next[1] = filled(TOKENIZER_BLOB, pieces.blob, pieces.blob_size);
    return tensors;
}

bool model_file_write(const char *path, const ModelFileSpec *spec, Error *error) {
    Buffer config = {0}, choice = {0};
    if (spec->choice && spec->choice->count)
        write_choice(&choice, spec->choice);
    Settings settings = *spec->settings;
    if (strcmp(spec->kind, KIND_CHECKPOINT) != 0)
        keep_only_names(&settings);
    settings_to_json(&config, &settings, SETTINGS_ALL);
    Notes notes = {0};
    notes_add_text(&notes, "kind", spec->kind);
    notes_add_number(&notes, "step", (double)spec->step);
    notes_add_text(&notes, "config", config.data);
    if (choice.data)
        notes_add_text(&notes, "choice", choice.data);
    for (size_t i = 0; spec->notes && i < spec->notes->count; i++)
        notes_add_text(&notes, spec->notes->entries[i].key, spec->notes->entries[i].value);
    size_t count;
    StoredTensor *tensors = list_tensors(&count, spec);
    bool ok =
        tensors && !config.failed && !choice.failed
            ? safetensors_write(
                  path, &(SafetensorsContent){tensors, count, notes.entries, notes.count}, error)
            : error_out_of_memory(error, "a model file's header");
    free(tensors);
    buffer_free(&config);
    buffer_free(&choice);
    return ok;
}
