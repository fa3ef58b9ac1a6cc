#pragma once

#include <stddef.h>
#include <stdint.h>

/* The CRC-32 of zlib. Start from 0, or from an earlier result to continue it. */
uint32_t crc32_extend(uint32_t crc, const void *data, size_t count);
