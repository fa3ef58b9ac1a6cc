/* What the host can ask for. docs/protocol.md in ancgen gives each layout. */
#pragma once

#include "frame.h"

#define PROTOCOL_VERSION 1u

enum command {
    COMMAND_HELLO = 1,
    COMMAND_STATUS,
    COMMAND_WRITE,
    COMMAND_READ,
    COMMAND_SET,
    COMMAND_GET,
    COMMAND_BENCH,
    COMMAND_REPLAY,
    COMMAND_LISTEN,
    COMMAND_ON,
    COMMAND_OFF,
    COMMAND_CAPTURE,
    COMMAND_DRAIN,
    COMMAND_PROBE,
    COMMAND_SAVE,
    COMMAND_RESTORE,
    COMMAND_REBOOT,
    COMMAND_COUNT,
};

/* The kind of a reply. */
enum result {
    RESULT_OK = 0x80,
    RESULT_OTHER_VERSION,
    RESULT_UNKNOWN_COMMAND,
    RESULT_MALFORMED,
    RESULT_WRONG_MODE,
    RESULT_REFUSED,
    RESULT_FLASH_FAILED,
    RESULT_RESTARTED,
};

/* What HELLO and STATUS report that no other part keeps. */
struct session {
    uint32_t boot_flags, rounds_correctly, latch, record, rejected_frames;
    bool greeted, reboot_wanted;
};

extern struct session session;

/* Carries out `request`, fills in `reply` and returns the length of its payload. */
size_t commands_answer(const struct frame *request, size_t payload_bytes, struct frame *reply);
