/* Live samples on their way to the host, in a ring in the workspace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A row holds the reference, the error and, with three channels, the DAC code.
 * With `await_control`, the first row is the first sample of control. A full ring ends the capture early. */
void capture_begin(uint32_t rows, uint32_t channels, bool await_control);
void capture_cancel(void);
void capture_sample(int32_t x, int32_t e, uint32_t code, bool controlling);

uint32_t capture_planned(void); /* the rows asked for, or fewer if the ring has filled */

/* Frees the rows before `first` and copies those that follow. Returns the values copied, or -1 for a wrong `first`. */
int32_t capture_drain(uint32_t first, int16_t *values, uint32_t room);
