#include "tests/support/home_database.h"

#include <signal.h>

#include "db/database.h"

void run_sql(const char *statements) {
    Error error;
    Database *database = database_open(NULL, &error);
    bool done = database && database_script(database, statements, &error);
    database_close(database);
    expect_done(done);
}

pid_t database_process(void) {
    const char *path = format("%s/cluster/data/postmaster.pid", getenv("TILETUNE_HOME"));
    return (pid_t)strtol(read_file(path), NULL, 10);
}

void signal_database(int signal_number) {
    pid_t process = database_process();
    assert_true(process > 1); // 0 would signal the whole process group
    assert_int_equal(kill(process, signal_number), 0);
}
