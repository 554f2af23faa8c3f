/* Rank 0 announces each call as an order, with its data, and then every rank does its share. Only
 * rank 0 decides anything, so all ranks stop, pause and fail at the same step. */
#include "parxl/engine/engine.h"

#include "engine_parts.h"
#include "parxl/engine/ranks.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

typedef enum {
    ORDER_CREATE,
    ORDER_FREE,
    ORDER_STEP,
    ORDER_SCORE,
    ORDER_GATHER,
    ORDER_RESTORE,
    ORDER_DISMISS
} OrderKind;

typedef struct {
    OrderKind kind;
    bool trains, has_teacher, starts_rows;
    int rows, length;
    StepPlan plan;
    Setting_PATTERN stack; /* empty for the mixture */
} Order;

static atomic_int is_asked_to_stop; /* a follower got SIGINT or SIGTERM */

static void give(Order order) {
    ranks_announce(&order, sizeof order);
}

static void broadcast_tokens(const Engine *engine, const Batch *batch) {
    size_t bytes = (size_t)batch->rows * batch->length * sizeof(int32_t);
    ranks_broadcast(batch->inputs, bytes);
    ranks_broadcast(batch->targets, bytes);
    if (OBJECTIVE_TRAITS[engine->settings.objective].reads_rows) {
        ranks_broadcast(batch->segments, bytes);
        ranks_broadcast(batch->lengths, batch->rows * sizeof(int32_t));
        ranks_broadcast(batch->labels, batch->rows * sizeof(int32_t));
    }
}

static void give_batch(const Engine *engine, Order order, const Batch *batch) {
    order.rows = batch->rows;
    order.length = batch->length;
    order.starts_rows = batch->starts_rows;
    give(order);
    broadcast_tokens(engine, batch);
}

static const Batch *receive_batch(Engine *engine, const Order *order) {
    engine->received.rows = order->rows;
    engine->received.length = order->length;
    engine->received.starts_rows = order->starts_rows;
    broadcast_tokens(engine, &engine->received);
    return &engine->received;
}

static void send_model(const Model *model) {
    ranks_broadcast((void *)&model->shape, sizeof model->shape);
    ranks_broadcast(model->weights, model->size * sizeof(float));
}

static Model *receive_model(void) {
    ModelShape shape;
    Error error;
    ranks_broadcast(&shape, sizeof shape);
    Model *model = model_create(shape, &error);
    if (!model)
        ranks_abort(&error);
    ranks_broadcast(model->weights, model->size * sizeof(float));
    return model;
}

/* A signal to any rank stops the job as if rank 0 had got it. */
static void pass_on_signals(void) {
    double is_asked = atomic_exchange(&is_asked_to_stop, 0);
    ranks_max(&is_asked, 1);
    if (is_asked > 0 && ranks_own() == 0)
        kill(getpid(), SIGTERM);
}

Engine *engine_create(const EngineSpec *spec, Error *error) {
    Engine *engine = engine_do_create(spec, error);
    if (!engine || (engine->ops->is_remote && !device_check(spec, engine->rounds, error))) {
        engine_do_free(engine);
        return NULL;
    }
    give((Order){ORDER_CREATE, .trains = spec->trains, .has_teacher = spec->teacher != NULL});
    ranks_broadcast(&engine->settings, sizeof engine->settings);
    send_model(spec->model);
    if (spec->teacher)
        send_model(spec->teacher);
    return engine;
}

void engine_free(Engine *engine) {
    if (engine)
        give((Order){.kind = ORDER_FREE});
    engine_do_free(engine);
}

bool engine_step(Engine *engine, const Batch *batch, const StepPlan *plan, StepResult *result) {
    give_batch(engine, (Order){ORDER_STEP, .plan = *plan}, batch);
    pass_on_signals();
    return engine_do_step(engine, batch, plan, result);
}

void engine_score(Engine *engine, const Batch *batch, const char *stack, Totals *rows) {
    Order order = {.kind = ORDER_SCORE};
    snprintf(order.stack, sizeof order.stack, "%s", stack ? stack : "");
    give_batch(engine, order, batch);
    engine_do_score(engine, batch, stack);
    for (int row = 0; row < batch->rows; row++)
        totals_add(&rows[row], &engine->scorer.rows[row]);
}

const StateTensor *engine_state(Engine *engine, int *count) {
    give((Order){.kind = ORDER_GATHER});
    engine_do_gather(engine);
    *count = engine->state_count;
    return engine->state;
}

void engine_state_changed(Engine *engine) {
    give((Order){.kind = ORDER_RESTORE});
    engine_do_restore(engine);
}

/* Returns the order that ended the engine's life. */
static OrderKind serve(Engine *engine) {
    for (;;) {
        Order order;
        StepResult result;
        ranks_announce(&order, sizeof order);
        if (order.kind == ORDER_STEP) {
            const Batch *batch = receive_batch(engine, &order);
            pass_on_signals();
            engine_do_step(engine, batch, &order.plan, &result);
        } else if (order.kind == ORDER_SCORE) {
            engine_do_score(engine, receive_batch(engine, &order),
                            order.stack[0] ? order.stack : NULL);
        } else if (order.kind == ORDER_GATHER) {
            engine_do_gather(engine);
        } else if (order.kind == ORDER_RESTORE) {
            engine_do_restore(engine);
        } else {
            return order.kind;
        }
    }
}

static void note_signal(int number) {
    if (number == SIGINT || number == SIGTERM)
        atomic_store(&is_asked_to_stop, 1);
}

static void follow(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &action, NULL);
    for (Order order = {.kind = ORDER_FREE}; order.kind != ORDER_DISMISS;) {
        ranks_announce(&order, sizeof order);
        if (order.kind != ORDER_CREATE)
            continue;
        Error error;
        Settings settings;
        ranks_broadcast(&settings, sizeof settings);
        Model *model = receive_model(), *teacher = order.has_teacher ? receive_model() : NULL;
        Engine *engine =
            engine_do_create(&(EngineSpec){&settings, model, teacher, order.trains}, &error);
        if (!engine)
            ranks_abort(&error);
        order.kind = serve(engine);
        engine_do_free(engine);
        model_free(teacher);
        model_free(model);
    }
}

int engine_share_command(int (*lead)(const void *context), const void *context) {
    Error error;
    if (!ranks_start(&error))
        return error_report(&error);
    int code = 0;
    if (ranks_own() == 0) {
        code = lead(context);
        give((Order){.kind = ORDER_DISMISS});
    } else {
        follow();
    }
    ranks_finish();
    return code;
}
