#include "parxl/model/precision.h"

#include "parxl/model/layout.h"

static bool has_bfloat16(DeviceKind device) {
    return device == DEVICE_CPU ? kernels_bfloat16() != NULL : device == DEVICE_CUDA;
}

static PrecisionKind resolved(const Settings *s) {
    if (s->precision != PRECISION_AUTO)
        return s->precision;
    bool is_faster = s->device == DEVICE_CPU ? kernels_prefer_bfloat16() : has_bfloat16(s->device);
    return is_faster ? PRECISION_BFLOAT16 : PRECISION_FLOAT32;
}

void precision_resolve(Settings *settings) {
    settings->precision = resolved(settings);
}

bool precision_rounds(const Settings *settings) {
    return resolved(settings) == PRECISION_BFLOAT16 && has_bfloat16(settings->device);
}

bool precision_rounds_if_asked(const Settings *settings) {
    return settings_is_given(settings, OPTION_precision) && precision_rounds(settings);
}

void precision_check(const Settings *settings, const Progress *progress) {
    if (settings->precision != PRECISION_BFLOAT16 || has_bfloat16(settings->device))
        return;
    if (settings->device != DEVICE_CPU)
        progress_notice(progress, NOTICE_WARNING,
                        "--device=opencl has no bfloat16. Carrying on in float32.");
    else
        progress_notice(progress, NOTICE_WARNING,
                        "--precision=bfloat16 needs AVX512-BF16, which this machine's %s loops "
                        "lack. Carrying on in float32.",
                        kernels->name);
}

typedef struct {
    size_t weight; /* its offset */
    int out, in;
    int block;
    Branch branch;
    float *forward, *backward; /* the second is NULL without training */
} PackedMatrix;

struct PackedWeights {
    bool has_copy;
    PackedMatrix *matrices; /* in the order of the weights */
    int count;
};

static void add_matrix(PackedWeights *packed, Arena *arena, PackedMatrix matrix, bool trains) {
    if (!precision_suits(matrix.out, matrix.in))
        return;
    if (packed->has_copy)
        matrix.forward = arena_take(arena, packed_size(matrix.in, matrix.out), sizeof(float));
    if (packed->has_copy && trains)
        matrix.backward = arena_take(arena, packed_size(matrix.out, matrix.in), sizeof(float));
    if (packed->matrices)
        packed->matrices[packed->count++] = matrix;
}

PackedWeights *packed_lay_out(Arena *arena, const Model *model, bool trains) {
    const ModelLayout *layout = model->layout;
    size_t most = (size_t)model->tensor_count + MAX_CUTOFFS + 1;
    PackedWeights packed = {!model->ops->is_remote, arena_take(arena, most, sizeof(PackedMatrix)),
                            0};
    for (const Tensor *t = model->tensors; t < model->tensors + model->tensor_count; t++)
        if (tensor_is_matrix(t) && t->role != ROLE_EMBEDDING)
            add_matrix(
                &packed, arena,
                (PackedMatrix){t->offset, t->rows, t->columns, t->block, .branch = t->branch},
                trains);
    /* Tied, each cluster's weights are some rows of the embeddings, which come last. */
    for (int i = 0; model->shape.tie_embeddings && i <= layout->tails; i++) {
        const ClusterLayout *at = &layout->clusters[i];
        add_matrix(&packed, arena,
                   (PackedMatrix){at->weight, at->size, at->width, -1, .branch = BRANCH_IDENTITY},
                   trains);
    }
    return arena_keep(arena, &packed, sizeof packed);
}

/* The forward copy is divided by the weight's rows, and the backward one by its columns. */
static void pack_share(const Model *model, const PackedMatrix *matrix, bool is_forward, int part,
                       int parts) {
    const int k = is_forward ? matrix->in : matrix->out, n = is_forward ? matrix->out : matrix->in;
    const int64_t panels = CEIL_DIV(n, PACKED_SIDE);
    const int first = (int)(panels * part / parts) * PACKED_SIDE;
    const int end = MIN(n, (int)(panels * (part + 1) / parts) * PACKED_SIDE);
    kernels->bfloat16->pack(
        (is_forward ? matrix->forward : matrix->backward) + packed_size(k, first),
        &(Product){.b = model->weights + matrix->weight + (size_t)first * (is_forward ? k : 1),
                   .ldb = matrix->in,
                   .b_transposed = is_forward,
                   .n = end - first,
                   .k = k});
}

void packed_refresh(const Model *model, const Route *route, int part, int parts) {
    for (int i = 0; model->packed && model->packed->has_copy && i < model->packed->count; i++) {
        const PackedMatrix *matrix = &model->packed->matrices[i];
        if (route && matrix->branch != BRANCH_IDENTITY &&
            !route->blocks[matrix->block].runs[matrix->branch])
            continue;
        /* A matrix may have fewer panels than there are parts, so the parts take turns. */
        pack_share(model, matrix, true, (part + i) % parts, parts);
        if (matrix->backward)
            pack_share(model, matrix, false, (part + i) % parts, parts);
    }
}

bool model_pack_if_asked(Model *model, const Settings *flags, const Progress *progress,
                         Error *error) {
    precision_check(flags, progress);
    if (!precision_rounds_if_asked(flags) || model->packed)
        return true;
    Arena arena = {0};
    packed_lay_out(&arena, model, false);
    if (!(model->packed_storage = arena_commit(&arena)))
        return error_out_of_memory(error, "the weights in bfloat16");
    model->packed = packed_lay_out(&arena, model, false);
    packed_refresh(model, NULL, 0, 1);
    return true;
}

PackedLayer packed_layer(const Model *model, size_t weight) {
    for (int low = 0, high = model->packed ? model->packed->count : 0; low < high;) {
        const int middle = (low + high) / 2;
        const PackedMatrix *matrix = &model->packed->matrices[middle];
        if (weight < matrix->weight) {
            high = middle;
        } else if (weight >= matrix->weight + (size_t)matrix->out * matrix->in) {
            low = middle + 1;
        } else {
            int row = (int)((weight - matrix->weight) / matrix->in);
            return (PackedLayer){true,
                                 {matrix->forward, matrix->in, .column = row},
                                 {matrix->backward, matrix->out, .row = row}};
        }
    }
    return (PackedLayer){0};
}
