/* The only file that knows MPI. Its errors are left fatal: the library then names the rank and ends
 * the job, and the same command resumes. */
#include "parxl/engine/ranks.h"

#include "parxl/base/clock.h"
#include "parxl/base/machine.h"
#include "parxl/base/memory.h"
#include "parxl/base/system.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int rank, size = 1, neighbours = 1; /* the ranks on this host, with this one */
static int shared_cores;                   /* that those may run on between them; 0 without MPI */

static long number_in(const char *variable) {
    const char *value = getenv(variable);
    return value ? strtol(value, NULL, 10) : 0;
}

/* `srun -n 4 --pty bash` tells of four tasks, but a command typed there is started once. The tasks
 * of an srun typed there inherit its variables, and have no terminal. */
static bool is_typed_in_slurm_shell(void) {
    if (!getenv("SLURM_PTY_PORT") || number_in("SLURM_TASK_PID") == getpid())
        return false;
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        close(terminal);
    return terminal >= 0;
}

/* How many copies the launcher started, by Open MPI's, MPICH's or Slurm's word; 0 without one. */
static long launched_copies(void) {
    if (number_in("OMPI_COMM_WORLD_SIZE") > 0)
        return number_in("OMPI_COMM_WORLD_SIZE");
    long copies =
        number_in("PMI_SIZE") > 1 ? number_in("PMI_SIZE") : number_in("SLURM_STEP_NUM_TASKS");
    /* A single task of theirs may be a shell, with a real terminal. */
    return copies > 1 && !is_typed_in_slurm_shell() ? copies : 0;
}

bool ranks_is_launched(void) {
    return launched_copies() > 0;
}

int ranks_own(void) {
    return rank;
}

int ranks_count(void) {
    return size;
}

int ranks_neighbours(void) {
    return neighbours;
}

int ranks_cores(void) {
    return shared_cores ? MAX(1, MIN(machine_cores(), shared_cores / neighbours)) : machine_cores();
}

void ranks_check_binding(const Progress *progress) {
    int used = ranks_cores() * neighbours, there = machine_unbound_cores();
    if (ranks_is_launched() && machine_cores() < there / neighbours)
        progress_notice(progress, NOTICE_WARNING,
                        "the launcher's binding leaves parxl %d of this host's %d cores. To use "
                        "them all, give mpirun --bind-to none, or srun --cpus-per-task.",
                        used, there);
}

Share share_of(int total, int part, int parts) {
    int first = (int)((int64_t)total * part / parts);
    return (Share){first, (int)((int64_t)total * (part + 1) / parts) - first};
}

Share ranks_share(int total) {
    return share_of(total, rank, size);
}

#ifdef PARXL_MPI
#define OMPI_SKIP_MPICXX
#include <mpi.h>

enum { MESSAGE_LIMIT = 1 << 28 }; /* MPI counts in int */

static bool is_started;

bool ranks_start(Error *error) {
    if (launched_copies() < 2)
        return true;
    int provided = MPI_THREAD_SINGLE;
    MPI_Comm host;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    is_started = true;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    CoreSet cores = system_allowed_cores();
    MPI_Allreduce(MPI_IN_PLACE, cores.bits, sizeof cores.bits, MPI_UNSIGNED_CHAR, MPI_BOR, host);
    shared_cores = machine_cores_among(&cores);
    MPI_Comm_free(&host);
    if (provided >= MPI_THREAD_SERIALIZED && size == launched_copies())
        return true;
    ranks_finish();
    return error_set(error,
                     "%ld copies were started, but MPI joined %d of them or cannot be called from "
                     "a thread. Start parxl with Open MPI's mpirun, or srun --mpi=pmix.",
                     launched_copies(), size);
}

/* mpirun's Ctrl-C may leave no time to save, and Open MPI 5 has no setting for that. */
void ranks_introduce(const Progress *progress) {
    char host[MPI_MAX_PROCESSOR_NAME];
    if (size == 1)
        return;
    MPI_Get_processor_name(host, &(int){0});
    progress_notice(progress, NOTICE_INFO, "MPI: %d ranks. To save and stop: kill %ld, on %s", size,
                    (long)getpid(), host);
}

void ranks_finish(void) {
    if (is_started)
        MPI_Finalize();
    is_started = false;
}

void ranks_broadcast(void *bytes, size_t total) {
    for (size_t done = 0; size > 1 && done < total; done += MESSAGE_LIMIT)
        MPI_Bcast((char *)bytes + done, (int)MIN(total - done, MESSAGE_LIMIT), MPI_BYTE, 0,
                  MPI_COMM_WORLD);
}

void ranks_announce(void *bytes, size_t total) {
    if (size == 1)
        return;
    MPI_Request request;
    MPI_Ibcast(bytes, (int)total, MPI_BYTE, 0, MPI_COMM_WORLD, &request);
    double start = clock_seconds();
    for (int has_come = 0; rank > 0 && !has_come;) {
        double waited = clock_seconds() - start;
        if (waited > 0.005)
            clock_sleep(MIN(waited / 20, 0.02));
        MPI_Request_get_status(request, &has_come, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void ranks_sum(float *values, size_t count) {
    for (size_t done = 0; size > 1 && done < count; done += MESSAGE_LIMIT)
        MPI_Allreduce(MPI_IN_PLACE, values + done, (int)MIN(count - done, MESSAGE_LIMIT), MPI_FLOAT,
                      MPI_SUM, MPI_COMM_WORLD);
}

void ranks_max(double *values, int count) {
    if (size > 1)
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

void ranks_exchange(void *items, int count, size_t item_size) {
    if (size == 1 || item_size == 0)
        return;
    int counts[size], firsts[size];
    for (int part = 0; part < size; part++) {
        counts[part] = share_of(count, part, size).count;
        firsts[part] = share_of(count, part, size).first;
    }
    /* In words, so that an item may have up to 8 GB. */
    MPI_Datatype item;
    MPI_Type_contiguous((int)(item_size / sizeof(uint32_t)), MPI_UINT32_T, &item);
    MPI_Type_commit(&item);
    MPI_Allgatherv(MPI_IN_PLACE, 0, item, items, counts, firsts, item, MPI_COMM_WORLD);
    MPI_Type_free(&item);
}

_Noreturn void ranks_abort(const Error *error) {
    fprintf(stderr, "parxl: rank %d: %s\n", rank, error->message);
    if (is_started)
        MPI_Abort(MPI_COMM_WORLD, 1);
    _exit(1);
}
#else
bool ranks_start(Error *error) {
    return launched_copies() < 2 ||
           error_set(error,
                     "this parxl was built without MPI, so the %ld copies that were started would "
                     "each train alone. Build it with `make MPI=1`, or start one copy.",
                     launched_copies());
}

void ranks_introduce(const Progress *progress) {
    (void)progress;
}

void ranks_finish(void) {
}

void ranks_broadcast(void *bytes, size_t total) {
    (void)bytes, (void)total;
}

void ranks_announce(void *bytes, size_t total) {
    (void)bytes, (void)total;
}

void ranks_sum(float *values, size_t count) {
    (void)values, (void)count;
}

void ranks_max(double *values, int count) {
    (void)values, (void)count;
}

void ranks_exchange(void *items, int count, size_t item_size) {
    (void)items, (void)count, (void)item_size;
}

_Noreturn void ranks_abort(const Error *error) {
    _exit(error_report(error));
}
#endif
