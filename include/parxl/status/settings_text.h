/* The settings as people read them, on the dashboard and in TensorBoard. */
#ifndef PARXL_STATUS_SETTINGS_TEXT_H
#define PARXL_STATUS_SETTINGS_TEXT_H

#include "parxl/status/view.h"

/* A "name = value" line for each key of a config.json. */
void settings_text_from_json(char text[SETTINGS_TEXT_SIZE], const char *json);

#endif
