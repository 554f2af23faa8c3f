/* Chooses the vector path and makes OpenBLAS safe to call from many threads. */
#ifndef PARXL_KERNELS_BACKEND_H
#define PARXL_KERNELS_BACKEND_H

/* Call it first in main. OpenBLAS reads its environment before main, so where that has left it on
 * the wrong kernel or with OpenMP teams, this starts the program again with a mended one.
 */
void backend_prepare(char **argv);

/* As "avx2 loops, OpenBLAS Haswell". */
const char *backend_description(void);

#endif
