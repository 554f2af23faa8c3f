#include "parxl/status/settings_text.h"

#include "parxl/base/buffer.h"

#include <cJSON.h>
#include <string.h>

void settings_text_from_json(char text[SETTINGS_TEXT_SIZE], const char *json) {
    enum { LINE_SIZE = 400 };
    cJSON *object = cJSON_Parse(json);
    size_t used = 0;
    for (const cJSON *item = cJSON_IsObject(object) ? object->child : NULL;
         item && used + LINE_SIZE < SETTINGS_TEXT_SIZE; item = item->next) {
        char *printed = cJSON_IsString(item) ? NULL : cJSON_PrintUnformatted(item);
        const char *value = printed ? printed : cJSON_GetStringValue(item);
        Buffer line = {0};
        buffer_printf(&line, "%s = %s", item->string, value ? value : "");
        view_copy_text(text + used, LINE_SIZE, buffer_text(&line), UTF8_ONE_LINE);
        used += strlen(text + used);
        text[used++] = '\n';
        buffer_free(&line);
        cJSON_free(printed);
    }
    text[used] = '\0';
    cJSON_Delete(object);
}
