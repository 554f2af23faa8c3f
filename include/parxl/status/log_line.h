/* Lines of text for people: those of headless output and training.log, and the layout of any. */
#ifndef PARXL_STATUS_LOG_LINE_H
#define PARXL_STATUS_LOG_LINE_H

#include "parxl/status/tail.h"
#include "parxl/status/view.h"

/* Appends a space and the word; or where that would pass `width`, the word on a new line at column
 * `indent`. A word that comes to stand at that column gets no space. */
void line_add_word(Buffer *out, int indent, int width, const char *word);
/* The same for each word of one line of text. It breaks a word that no line can hold, so a line
 * needs room for any character. */
void line_add_words(Buffer *out, int indent, int width, const char *text);

/* Before a heading: its column is set to the right. */
#define CELL_RIGHT "\1"
/* Before any other cell: it says nothing of note. A column of such cells alone is left out. */
#define CELL_PLAIN "\2"
/* Appends the cells in columns, and frees them. Each is safe to print and ends with a tab, and each
 * row with a newline; the first has the headings. */
void line_add_table(Buffer *out, Buffer *cells);

Formatted log_line_perplexity(double perplexity);
/* The name and the value of each that stands alone, after the separator. */
void log_line_metrics(Buffer *line, const char *separator, const Metrics *metrics);
/* Where the run is: the figures while it trains, else the phase and how far that has got. */
void log_line_progress(Buffer *line, const Status *status);
/* Fills an empty buffer with a line of the file: the local time with its offset from UTC, and then
 * the line as it is printed. Returns where that starts. */
size_t log_line_format(Buffer *line, double time, NoticeLevel level, const char *text, size_t size);
/* Adds the event that a line of the file tells of; progress lines, the summary's details and
 * foreign lines tell of none. */
void log_line_read(EventLog *events, const char *line);
/* The same for what is new in the file, or at first for its end. False while there is more. */
bool log_line_follow(EventLog *events, Tail *tail, const char *path);

#endif
