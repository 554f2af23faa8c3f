#ifndef PARXL_UI_FRAME_H
#define PARXL_UI_FRAME_H

#include "canvas.h"
#include "parxl/ui/scene.h"

/* Draws the scene onto a blank canvas of any size. */
void frame_draw(Canvas *canvas, Scene *scene);

#endif
