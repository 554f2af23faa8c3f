/* Time in seconds. */
#ifndef PARXL_BASE_CLOCK_H
#define PARXL_BASE_CLOCK_H

/* Monotonic, from an arbitrary start: for durations. */
double clock_seconds(void);
/* Since 1970: for time stamps. */
double clock_wall_seconds(void);
/* A signal may cut it short. */
void clock_sleep(double seconds);

#endif
