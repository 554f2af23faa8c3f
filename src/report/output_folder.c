#include "output_folder.h"

#include <fcntl.h>
#include <unistd.h>

void output_folder_claim(OutputFolder *destination) {
    output_folder_release(destination);
    destination->fd = open(destination->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void output_folder_release(OutputFolder *destination) {
    if (destination->fd >= 0)
        close(destination->fd);
    destination->fd = -1;
}

bool output_folder_prepare(const OutputFolder *destination, char path[PATH_SIZE], const char *name,
                           Error *error) {
    if (!path_leads_to(destination->path, destination->fd))
        return error_set(error, "the run folder %s was moved or removed.", destination->path);
    int folder_length = (int)(path_name(name) - name);
    if (folder_length > 0 &&
        !(path_format(path, error, "%s/%.*s", destination->path, folder_length - 1, name) &&
          folder_create(path, error)))
        return false;
    return path_format(path, error, "%s/%s", destination->path, name);
}

bool output_folder_replace(const OutputFolder *destination, const char *name, const Buffer *content,
                           FileDurability durability, Error *error) {
    char path[PATH_SIZE];
    if (content->failed)
        return error_out_of_memory(error, name);
    return output_folder_prepare(destination, path, name, error) &&
           file_replace(path, content->data, content->size, durability, error);
}
