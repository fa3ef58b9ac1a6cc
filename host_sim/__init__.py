"""Controllers on the host, in emulators and on boards, and the plants they run against."""
