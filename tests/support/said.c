#include "tests/support/said.h"

#include "core/clock.h"

void wait_until_said(Run run, const char *text) {
    for (double until = clock_now() + 120; !strstr(read_file(run.err_path), text);
         clock_sleep(0.05))
        expect(clock_now() < until, "it never said \"%s\":\n%s", text, read_file(run.err_path));
}
