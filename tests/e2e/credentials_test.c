// Granting, listing and revoking tokens and keys.
#include <sys/stat.h>
#include <zmq.h>

#include "db/credentials.h"
#include "tests/support/harness.h"

static Database *database;
static Error error;

static void connect_database(void) {
    database = database_open(database_address(NULL), &error);
    expect(database, "%s", error.message);
}

static Access access_of(const char *token) {
    Access access;
    assert_true(credentials_check_token(database, token, &access, &error));
    return access;
}

static const char *token_of(Run run) {
    return format("%.*s", (int)strcspn(run.out, "\n"), run.out);
}

static const char *all_that_is_stored(void) {
    json_t *rows =
        database_query(database, "SELECT to_json(credentials) FROM credentials", NULL, &error);
    return keep(json_to_line(keep_json(rows)));
}

static void let_expire(const char *name) {
    assert_true(database_execute(database,
                                 "UPDATE credentials SET expires_at = expires_at - interval '61 "
                                 "minutes' WHERE name = $1 #>> '{}'",
                                 json_string(name), &error));
}

TEST(a_token_works_until_it_expires_or_is_revoked) {
    connect_database();
    const char *reader = token_of(succeed("grant", "read", "it's me", "--expires=1h"));
    const char *writer = token_of(succeed("grant", "write", "ci"));
    assert_int_equal(access_of(reader), ACCESS_READ);
    assert_int_equal(access_of(writer), ACCESS_WRITE);
    assert_int_equal(access_of(format("%s0", writer)), ACCESS_NONE);
    expect_no_text(all_that_is_stored(), writer + strlen("tiletune_"));
    expect_refusal(tiletune("grant", "write", "it's me"), 2, "exists; revoke it");
    let_expire("it's me");
    assert_int_equal(access_of(reader), ACCESS_NONE);
    expect_text(succeed("credentials").out, "expired");
    assert_int_equal(access_of(token_of(succeed("grant", "write", "it's me"))), ACCESS_WRITE);
    assert_int_equal(access_of(reader), ACCESS_NONE);
    succeed("revoke", "ci");
    assert_int_equal(access_of(writer), ACCESS_NONE);
    expect_refusal(tiletune("revoke", "ci"), 2, "unknown credential \"ci\"");
    succeed("revoke", "it's me");
    assert_int_equal(json_array_size(output_json(succeed("credentials", "--json"))), 0);
    database_close(database);
}

TEST(a_key_file_is_private_and_holds_the_only_secret) {
    connect_database();
    const char *path = sandbox("pool.key");
    assert_string_equal(
        succeed("grant", "pool", "nodes", "--compile-only", "--expires=1h", "-o", path).out, "");
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    json_t *file = keep_json(json_load_file(path, 0, NULL));
    char public_key[41];
    assert_int_equal(zmq_curve_public(public_key, json_text_at(file, "secret_key")), 0);
    assert_string_equal(json_text_at(file, "public_key"), public_key);
    assert_string_equal(
        json_text_at(file, "server_key"),
        json_text_at(keep_json(credentials_server_key(database, &error)), "public_key"));
    json_t *keys = keep_json(credentials_worker_keys(database, &error));
    assert_true(json_equal(json_object_get(keys, public_key),
                           parse("{`name`: `nodes`, `kind`: `pool`, `compile_only`: true}")));
    expect_no_text(all_that_is_stored(), json_text_at(file, "secret_key"));
    assert_int_equal(access_of(public_key), ACCESS_NONE);
    let_expire("nodes");
    assert_int_equal(json_object_size(keep_json(credentials_worker_keys(database, &error))), 0);
    succeed("revoke", "nodes");
    database_close(database);
}

TEST(a_refused_grant_leaves_nothing_behind) {
    const char *taken = write_file("taken", "precious");
    expect_refusal(tiletune("grant", "worker", "a", "-o", taken), 2, "is never written over");
    assert_string_equal(read_file(taken), "precious");
    expect_refusal(tiletune("grant", "admin", "a"), 2, "unknown kind of credential");
    expect_refusal(tiletune("grant", "read", "a", "--compile-only"), 2, "not a token");
    expect_refusal(tiletune("grant", "read", "a", "--expires=1e12d"), 2, "at most 100 years");
    expect_status(run_program("sh", "-c", "\"$0\" grant read a >/dev/full", tiletune_program()), 3);
    succeed("grant", "worker", "a");
    expect_refusal(tiletune("grant", "worker", "a", "-o", sandbox("second")), 2, "exists");
    assert_false(is_file(sandbox("second")));
}

RUN_TESTS(T(a_token_works_until_it_expires_or_is_revoked),
          T(a_key_file_is_private_and_holds_the_only_secret),
          T(a_refused_grant_leaves_nothing_behind))
