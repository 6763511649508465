// A real PgBouncer in front of the home's PostgreSQL.
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "db/database.h"
#include "tests/support/needs.h"

static const char PGBOUNCER[] = "/usr/sbin/pgbouncer";
static Error error;
static Database *direct;
static Run pooler;

// PgBouncer will not run as root, so it gets the account that PostgreSQL has. That account may not
// enter the home, so both sockets are reached from a folder that is already open.
static const char *start_pooler(const char *settings) {
    need_program(PGBOUNCER);
    expect_done(direct = database_open(NULL, &error));
    const char *cluster = format("%s/cluster", getenv("TILETUNE_HOME"));
    struct stat owner;
    assert_int_equal(stat(format("%s/.s.PGSQL.5432", cluster), &owner), 0);
    const char *ini =
        write_file("pgbouncer.ini", format("[databases]\n* = host=/proc/self/cwd user=tiletune\n"
                                           "[pgbouncer]\nunix_socket_dir = /proc/self/cwd\n"
                                           "listen_port = 6432\nauth_type = any\n%s\n",
                                           settings));
    expect_status(run_program("install", "-m", "644", ini, cluster), 0);
    const char *script =
        getuid() ? "cd \"$1\" && exec \"$0\" pgbouncer.ini"
                 : "cd \"$1\" && exec setpriv --reuid \"$2\" --regid \"$3\" --clear-groups "
                   "--pdeathsig KILL \"$0\" pgbouncer.ini";
    pooler = start_command(NAMES("sh", "-c", script, PGBOUNCER, cluster, format("%u", owner.st_uid),
                                 format("%u", owner.st_gid)),
                           NULL);
    wait_for_text(pooler.err_path, "process up");
    return format("host=%s port=6432 user=tiletune dbname=postgres", cluster);
}

static void stop_pooler(void) {
    kill(pooler.process, SIGKILL);
    finish(pooler);
    database_close(direct);
}

static json_int_t advisory_locks(void) {
    json_auto_t *rows = database_query(
        direct, "SELECT to_json(count(*)) FROM pg_locks WHERE locktype = 'advisory'", NULL, &error);
    expect_done(rows);
    return json_integer_value(json_array_get(rows, 0));
}

TEST(a_pooler_that_shares_sessions_is_refused_before_anything_is_locked) {
    for (const char *const *settings =
             NAMES("pool_mode = transaction", "pool_mode = transaction\ndefault_pool_size = 1",
                   "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 5",
                   "pool_mode = statement");
         *settings; settings++) {
        const char *address = start_pooler(*settings);
        expect_refusal(tiletune("tune", "examples/saxpy", "--trials", "1", "--db", address), 2,
                       "pool_mode = session");
        expect_refusal(tiletune("campaigns", "--db", address), 2, "PgBouncer");
        Run server = tiletune("serve", "--http", "127.0.0.1:0", "--listen",
                              format("ipc://%s", sandbox("w")), "--db", address);
        expect_text(expect_status(server, 2).err, "PgBouncer");
        assert_int_equal(advisory_locks(), 0);
        stop_pooler();
    }
}

// The pool grows a moment after its first client comes. Two clients that then take turns with two
// sessions in rotation each get the same one every time.
TEST(a_pooler_that_rotates_its_sessions_is_refused_even_while_its_pool_grows) {
    for (int pools = 0; pools < 4; pools++) {
        const char *address =
            start_pooler("pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2");
        for (double end = clock_now() + 0.5; clock_now() < end;) {
            assert_null(database_open(address, &error));
            expect_text(error.message, "pool_mode = session");
        }
        stop_pooler();
    }
}

TEST(a_pool_of_whole_sessions_works_even_if_it_has_only_one) {
    const char *address = start_pooler("pool_mode = session");
    for (int trials = 1; trials <= 2; trials++) // the second needs the lock that the first had
        succeed("tune", "examples/saxpy", "--name", "pooled", "--shape", "n=100", "--trials",
                format("%d", trials), "--db", address);
    stop_pooler();
    address = start_pooler("pool_mode = session\ndefault_pool_size = 1");
    expect_text(succeed("campaigns", "--db", address).out, "pooled");
    stop_pooler();
}

RUN_TESTS(T(a_pooler_that_shares_sessions_is_refused_before_anything_is_locked),
          T(a_pooler_that_rotates_its_sessions_is_refused_even_while_its_pool_grows),
          T(a_pool_of_whole_sessions_works_even_if_it_has_only_one))
