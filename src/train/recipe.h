/* Fits to the corpus the settings that the user left to the preset. */
#ifndef PARXL_TRAIN_RECIPE_H
#define PARXL_TRAIN_RECIPE_H

#include "parxl/config/settings.h"
#include "parxl/data/split.h"

/* Over a preset, before the text is read: the objective of `flags`, and what an encoder needs.
 * `parent` has the settings of the model that the run starts from, or is NULL. */
void recipe_start(Settings *settings, const Settings *flags, const Settings *parent);
/* The least that recipe_fit() may make of batch_size: a text must fill one such batch. */
int recipe_fewest_rows(const Settings *settings);
/* Chooses the rates for fine-tuning, the rows of a batch, and epochs if it is automatic, and then
 * does the next. It leaves alone what is settled, and returns the steps of an epoch. */
int64_t recipe_fit(Settings *settings, const Split *training);
/* Shortens warmup_steps and arch_freeze_steps to suit the length, and sets `quick`'s dropouts and
 * weight_decay. */
void recipe_fit_to_length(Settings *settings, int64_t steps_per_epoch);
/* After recipe_fit(), for a new run: gives a long run's search more steps. */
void recipe_lengthen_search(Settings *settings, int64_t steps_per_epoch);
/* Leaves to recipe_fit() what a derived run should not keep of its search's stored settings. */
void recipe_reopen(Settings *search, const Settings *flags);
bool recipe_has_same_data(const Settings *flags, const Settings *search);
/* After recipe_fit(), for a new derived run. Lowers the rates that `flags` leave open: on the
 * search's data by the share of its steps that the run makes, and on other data as for fine-tuning.
 */
void recipe_fit_derived(Settings *settings, const Settings *flags, const Settings *search,
                        int64_t search_steps, const Split *training);

/* More passes than these gain nothing, whatever the time. */
int recipe_most_epochs(const Settings *settings);
/* For a budget: gives what is not settled the values of a model size, from 0 up. False if there is
 * no such size for this preset and corpus. */
bool recipe_take_size(Settings *settings, int size, const Split *training);
/* The training tokens from which a size beats the one before it. */
double recipe_size_tokens(int size);

#endif
