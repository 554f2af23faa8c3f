#include "parxl/model/encoder.h"

#include "label_head.h"
#include "parxl/model/softmax.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PASS_TOKENS = 384 };

struct Encoder {
    Arena arena;
    Route route;
    Trunk trunk;
    void *prepared[BRANCH_COUNT];
    LabelHead labels;
    int32_t *first_segment;  /* all 0 */
    float *head, *projected; /* the head cluster's log-probabilities, and a tail's input */
    Segment segment;         /* of the last call */
};

static void lay_out(Encoder *encoder, const Model *model, EncoderUse use, int longest) {
    const ModelLayout *layout = model->layout;
    Arena *arena = &encoder->arena;
    PassShape shape = {.rows = CEIL_DIV(PASS_TOKENS, longest), .length = longest, .most_rows = 1};
    bool generates = use == ENCODER_TO_GUESS && model->shape.objective == OBJECTIVE_ELECTRA;
    int widest = 0;
    for (int i = 1; i <= layout->tails; i++)
        widest = MAX(widest, layout->clusters[i].width);
    memset(&encoder->trunk, 0, sizeof encoder->trunk);
    trunk_lay_out(&encoder->trunk, arena, model, generates ? layout->generator : layout->stack,
                  shape);
    trunk_lay_out_prepared(encoder->prepared, arena, model, shape);
    label_head_lay_out(&encoder->labels, arena, model, shape);
    encoder->first_segment = arena_take(arena, encoder_capacity(encoder), sizeof(int32_t));
    encoder->head =
        arena_take(arena, (size_t)layout->clusters[0].size + layout->tails, sizeof(float));
    encoder->projected = arena_take(arena, widest, sizeof(float));
}

Encoder *encoder_create(const Model *model, EncoderUse use, int longest, Error *error) {
    Encoder *encoder = memory_array(1, sizeof *encoder);
    if (encoder)
        lay_out(encoder, model, use, longest);
    if (!encoder || !arena_commit(&encoder->arena)) {
        free(encoder);
        error_out_of_memory(error, "the activations");
        return NULL;
    }
    lay_out(encoder, model, use, longest);
    route_mixture(&encoder->route, model);
    for (int block = encoder->trunk.stack.first; block < encoder->trunk.stack.end; block++)
        for (Branch branch = 0; branch < BRANCH_COUNT; branch++)
            if (encoder->route.blocks[block].runs[branch] && BRANCH_CODES[branch]->prepare)
                BRANCH_CODES[branch]->prepare(encoder->prepared[branch], model, block);
    encoder->segment =
        (Segment){.model = model, .route = &encoder->route, .prepared = encoder->prepared};
    return encoder;
}

void encoder_free(Encoder *encoder) {
    if (encoder)
        free(encoder->arena.base);
    free(encoder);
}

int encoder_capacity(const Encoder *encoder) {
    return encoder->trunk.shape.rows * encoder->trunk.shape.length;
}

const float *encoder_read(Encoder *encoder, const int32_t *tokens, const int32_t *segments,
                          const int32_t *starts, int rows) {
    Segment *segment = &encoder->segment;
    segment->rows = rows;
    segment->length = encoder->trunk.shape.length;
    segment->inputs = tokens;
    segment->segments = segments ? segments : encoder->first_segment;
    segment->starts = starts;
    unsigned long mode = kernels_enter();
    trunk_forward(&encoder->trunk, segment);
    kernels_leave(mode);
    return encoder->trunk.hidden;
}

void encoder_label_probabilities(float *out, Encoder *encoder, int row) {
    Segment alone = encoder->segment;
    const int labels = alone.model->shape.num_labels;
    const size_t start = segment_row_start(&alone, row);
    ExpSum sum = {-INFINITY, 0};
    alone.rows = 1;
    alone.starts += row;
    alone.inputs += start;
    label_head_forward(&encoder->labels, &alone,
                       encoder->trunk.hidden + start * alone.model->shape.d_model);
    kernels->exp_sum(&sum, encoder->labels.logits, 1, labels);
    kernels->exp_scaled(out, NULL, 1 / sum.sum, encoder->labels.logits, 1, sum.max, labels);
}

void encoder_token_log_probabilities(float *out, Encoder *encoder, int place) {
    const Model *model = encoder->segment.model;
    const ClusterLayout *clusters = model->layout->clusters;
    const float *hidden = encoder->trunk.hidden + (size_t)place * model->shape.d_model;
    softmax_cluster_log_probabilities(encoder->head, encoder->projected, model, 0, hidden);
    memcpy(out, encoder->head, clusters[0].size * sizeof(float));
    for (int i = 1; i <= model->layout->tails; i++) {
        float *own = out + clusters[i].first;
        softmax_cluster_log_probabilities(own, encoder->projected, model, i, hidden);
        for (int j = 0; j < clusters[i].size; j++)
            own[j] += encoder->head[clusters[0].size + i - 1];
    }
}
