/* What the CPU's kernels and a GPU's both use. It is part of the GPU's source, so it includes
 * nothing. */
#ifndef PARXL_KERNELS_SHARED_TYPES_H
#define PARXL_KERNELS_SHARED_TYPES_H

/* A log-sum-exp under way: the sum of exp(x - max). Start it at {-INFINITY, 0}. */
typedef struct {
    float max, sum;
} ExpSum;

typedef struct {
    ExpSum hard, soft; /* of the logits, and of the logits times a softness */
    float target;      /* the label's logit */
} LogitSums;

typedef struct {
    float total; /* the logarithm of the summed exponentials */
    float peak;  /* the largest logit before the gates */
    int drawn;   /* the first column at which the probabilities add up to more than a uniform */
} Guess;

typedef enum {
    RULE_SGD,
    RULE_ADAM, /* Nadam too, by `rate_of_gradient` */
    RULE_ADAMAX,
    RULE_ADAGRAD,
    RULE_ADADELTA,
    RULE_RMSPROP,
    RULE_FTRL,
    RULE_MUON, /* the momentum only: it leaves the direction to orthogonalise in `second` */
} UpdateRule;

/* Muon's Newton-Schulz rounds, and their polynomial in the Gram matrix. */
enum { MUON_ROUNDS = 5 };
#define MUON_CONSTANT 3.4445F
#define MUON_LINEAR (-4.775F)
#define MUON_SQUARE 2.0315F

#endif
