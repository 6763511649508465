#include "tests/support/harness.h"
#include "tests/support/needs.h"

static const char installed[] = "/opt/tiletune/bin/tiletune";

// systemd-analyze wants the program to exist, so the copy names the one under test.
static Run verify(const char *name, const char *more) {
    need_program("systemd-analyze");
    const char *unit = read_file(format("packaging/systemd/%s", name));
    const char *program = strstr(unit, installed);
    expect(program, "%s does not start %s", name, installed);
    const char *copy =
        write_file(name, format("%.*s\"%s\"%s%s", (int)(program - unit), unit, tiletune_program(),
                                program + strlen(installed), more));
    return run_program("systemd-analyze", "verify", copy);
}

// Most faults are only warnings, which leave the status 0 and name the unit.
TEST(the_units_verify_without_a_warning) {
    for (const char *const *name = NAMES("tiletune-server.service", "tiletune-worker.service");
         *name; name++) {
        expect_no_text(expect_status(verify(*name, ""), 0).err, *name);
        expect_text(verify(*name, "[Service]\nKillMode=gently\n").err, *name);
        expect_text(read_file(format("packaging/systemd/%s", *name)), "\nKillMode=mixed\n");
    }
}

RUN_TESTS(T(the_units_verify_without_a_warning))
