/* What we compare against: Algorithm 1 as printed, written for speed on CMSIS-DSP, with no safeguards.
 *
 * Every vector is one run of K floats, so each library call is as long as it can be, and nothing is copied to age
 * it: its window slides back one place in a mirrored ring, which turns each channel's oldest value into the slot for
 * the next channel's newest. The Gram matrix is a plain sliding sum, which is cheap and drifts.
 *
 * sizes.h defines LINEAR, MEMORY, DIAGONALS, ORDER, PATH_TAPS, PATH_DELAY, MU, DELTA and the array `path`. */
#include "arm_math.h"
#include "sizes.h"

enum {
    CHANNELS = 1 + DIAGONALS,
    K = LINEAR + DIAGONALS * MEMORY - DIAGONALS * (DIAGONALS - 1) / 2,
    RING = K + ORDER,
    VECTORS = DIAGONALS ? ORDER : 1, /* with one channel, the older vectors are the newest one read further on */
    HISTORY = !DIAGONALS && RING > PATH_TAPS ? RING : PATH_TAPS > DIAGONALS ? PATH_TAPS : DIAGONALS
};

static float weights[K], scaled[K];
static float inputs[2 * RING], filtered[VECTORS][2 * RING];
static float channel_history[CHANNELS][2 * HISTORY], output_history[2 * HISTORY];
static float gram[ORDER][ORDER], disturbance[ORDER];
static int window, newest;

static const float *vector(int age) { return DIAGONALS ? filtered[age] : filtered[0] + age; }

static float dot(const float *a, const float *b, uint32_t length) {
    float sum;
    arm_dot_prod_f32(a, b, length, &sum);
    return sum;
}

static float through_path(float *history, float value) {
    history[newest] = history[newest + HISTORY] = value;
    return dot(path + PATH_DELAY, history + newest + PATH_DELAY, PATH_TAPS - PATH_DELAY);
}

static void take_input(float x) {
    float correlation[ORDER];
    for (int j = 0; j < ORDER; j++) correlation[j] = gram[j][0];
    int head = window;
    for (int channel = 0; channel < CHANNELS; channel++) {
        const float input = channel ? x * channel_history[0][newest + channel - 1] : x;
        const float arriving = through_path(channel_history[channel], input);
        const int tail = head + (channel ? MEMORY + 1 - channel : LINEAR);
        const int twin = head < RING ? head + RING : head - RING;
        const float leaving = filtered[0][tail];
        if (DIAGONALS) inputs[head] = inputs[twin] = input;
        for (int j = ORDER - 1; j >= 0; j--) {
            const float value = j ? vector(j - 1)[head + 1] : arriving;
            correlation[j] += arriving * value - leaving * vector(j)[tail];
            if (j < VECTORS) filtered[j][head] = filtered[j][twin] = value;
        }
        head = tail;
    }
    for (int row = ORDER - 1; row >= 0; row--) {
        for (int column = row; column > 0; column--) gram[row][column] = gram[row - 1][column - 1];
        gram[row][0] = correlation[row];
    }
}

/* Solves (gram + DELTA I) z = errors in place, by symmetric elimination. The library's Cholesky costs more. */
static void solve(float z[ORDER]) {
    float lower[ORDER][ORDER], reciprocal[ORDER];
    for (int column = 0; column < ORDER; column++) {
        float weighted[ORDER], pivot = gram[column][column] + DELTA;
        for (int k = 0; k < column; k++) {
            weighted[k] = lower[column][k] * reciprocal[k];
            pivot -= weighted[k] * lower[column][k];
            z[column] -= weighted[k] * z[k];
        }
        reciprocal[column] = 1.0f / pivot;
        for (int row = column + 1; row < ORDER; row++) {
            float entry = gram[row][column];
            for (int k = 0; k < column; k++) entry -= lower[row][k] * weighted[k];
            lower[row][column] = entry;
        }
    }
    for (int column = ORDER - 1; column >= 0; column--) {
        for (int row = column + 1; row < ORDER; row++) z[column] -= lower[row][column] * z[row];
        z[column] *= reciprocal[column];
    }
}

float peer_step(float x, float e) {
    window = (window ? window : RING) - 1;
    newest = HISTORY == RING ? window : (newest ? newest : HISTORY) - 1;
    take_input(x);
    const float y = dot(weights, DIAGONALS ? inputs + window : channel_history[0] + newest, K);

    float z[ORDER] = {e};
    if (ORDER > 1) {
        for (int j = ORDER - 1; j > 0; j--) disturbance[j] = disturbance[j - 1];
        disturbance[0] = e - through_path(output_history, y);
        for (int j = 0; j < ORDER; j++) z[j] = disturbance[j] + dot(weights, vector(j) + window, K);
    }
    solve(z);
    for (int j = 0; j < ORDER; j++) {
        arm_scale_f32(vector(j) + window, -MU * z[j], scaled, K);
        arm_add_f32(weights, scaled, weights, K);
    }
    return y;
}
