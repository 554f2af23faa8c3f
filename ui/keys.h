/* The one table of keys, from which dispatch, the footer and the help are all made. */
#ifndef PARXL_UI_KEYS_H
#define PARXL_UI_KEYS_H

#include "parxl/status/requests.h"
#include "parxl/ui/scene.h"

/* A key is a byte, or one of these. */
enum {
    PRESS_CONTROL_D = 4,
    PRESS_CONTROL_U = 21,
    PRESS_ESCAPE = 27,
    PRESS_BACKSPACE = 127,
    PRESS_LEFT = 0x100,
    PRESS_RIGHT,
    PRESS_UP,
    PRESS_DOWN,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
};

enum { LAST_FOOTER_RANK = 17 };

typedef struct {
    int keys[10];          /* ends in 0 */
    const char *key_names; /* the first word stands in the footer */
    const char *name, *help;
    int footer_rank;       /* a narrow footer keeps the lowest; 0 is never there */
    unsigned when, unless; /* it applies if all of the first are true of the scene, and no second */
    /* NULL for a key that makes a request. */
    void (*act)(Scene *scene, int choice);
    int choice; /* if it is 0, `act` gets the key's place in `keys` */
    Request request;
} Binding;

/* Steps through the bindings that apply: start with NULL; NULL follows the last. */
const Binding *keys_next(const Scene *scene, const Binding *binding);

/* Acts on a key. Returns the request that it makes of the trainer, or REQUEST_COUNT. */
Request keys_press(Scene *scene, int key);

#endif
