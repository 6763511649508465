// Ends the process soon after a signal that asks it to stop, whatever it is waiting for. That is
// safe at any moment: a command's state is in the database, and its children die with it.
#pragma once

// Call it once, before any other thread starts. It matters only after signals_open, since until
// then the signals end the process themselves.
void stop_guard_start(void);
// For a command whose usual end is this signal: it then exits 0, and not 128 + n.
void stop_guard_expect(int signal_number);
// For signals_take, which hides a signal from the guard by taking it.
void stop_guard_note(int signal_number);
