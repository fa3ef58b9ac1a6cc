/* The generated controller, under names that do not depend on the design's. No call may interrupt another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What can change without reflashing. Each is an array of floats; the first three hold one. */
enum item { ITEM_STEP, ITEM_FROZEN, ITEM_LIMIT, ITEM_SECONDARY, ITEM_FEEDBACK, ITEM_COEFFICIENTS, ITEM_COUNT };

void dsp_restart(void);
bool dsp_rounds_correctly(void);

float dsp_replay(float x, float e); /* a whole step */
float dsp_emit(float x, float e);   /* its first half */
bool dsp_learn(void);               /* its second half; false once the divergence guard has retried in vain */

bool dsp_put(enum item item, const float *values); /* false if refused, with nothing changed */
void dsp_limit(float limit);
void dsp_export(float *coefficients);
void dsp_own_settings(float *values); /* the design's items up to ITEM_FEEDBACK, one after the other */

struct dsp_report {
    uint32_t status, memory, diagonals;
};
struct dsp_report dsp_describe(void);
