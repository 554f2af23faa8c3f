#include "output_folder.h"

#include <fcntl.h>
#include <unistd.h>

void place_claim(Place *place) {
    place_release(place);
    place->fd = open(place->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void place_release(Place *place) {
    if (place->fd >= 0)
        close(place->fd);
    place->fd = -1;
}

bool place_prepare(const Place *place, char path[PATH_SIZE], const char *name, Error *error) {
    if (!path_leads_to(place->path, place->fd))
        return error_set(error, "the run folder %s was moved or removed.", place->path);
    int folder_length = (int)(path_name(name) - name);
    if (folder_length > 0 &&
        !(path_format(path, error, "%s/%.*s", place->path, folder_length - 1, name) &&
          folder_create(path, error)))
        return false;
    return path_format(path, error, "%s/%s", place->path, name);
}

bool place_replace(const Place *place, const char *name, const Buffer *content,
                   FileDurability durability, Error *error) {
    char path[PATH_SIZE];
    if (content->failed)
        return error_out_of_memory(error, name);
    return place_prepare(place, path, name, error) &&
           file_replace(path, content->data, content->size, durability, error);
}
