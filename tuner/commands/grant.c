#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "core/base/files.h"
#include "db/credentials.h"
#include "tuner/cli/client_options.h"
#include "tuner/commands/commands.h"
#include "tuner/common/console.h"

static const double CENTURY = 100 * 365.25 * 86400;
static const char *const kinds[] = {"read", "write", "worker", "pool", NULL};

static bool read_grant(const Arguments *arguments, Grant *grant, Error *error) {
    *grant = (Grant){.kind = arguments->operands[0],
                     .name = arguments->operands[1],
                     .compile_only = option_text(arguments, "--compile-only"),
                     .seconds = INFINITY};
    if (names_find(kinds, grant->kind) < 0)
        return fail_unknown(error, "kind of credential", grant->kind, kinds);
    if (grant->compile_only && grant_is_token(grant))
        return fail(error, ERROR_INPUT, "--compile-only is for a worker or a pool, not a token");
    return name_check("a credential's name", grant->name, error) &&
           option_duration(arguments, "--expires", &grant->seconds, error) &&
           (isinf(grant->seconds) || grant->seconds <= CENTURY ||
            fail(error, ERROR_INPUT, "--expires: at most 100 years; leave it out for no end"));
}

static bool deliver(const json_t *secret, const char *path, int descriptor, Error *error) {
    AUTO_TEXT Text text = {0};
    if (json_is_string(secret))
        text_add(&text, json_string_value(secret));
    else
        text_add_json(&text, secret, 1);
    text_add(&text, "\n");
    if (!path)
        return print_text(&text, error);
    return (write_all(descriptor, text.bytes, text.length) && fsync(descriptor) == 0) ||
           fail_errno(error, ERROR_ENVIRONMENT, "could not write \"%s\"", path);
}

// If the secret cannot be handed over, the credential is not kept.
static bool grant_and_deliver(Database *database, const Grant *grant, const char *path,
                              int descriptor, Error *error) {
    json_auto_t *secret = credentials_grant(database, grant, error);
    if (!secret || deliver(secret, path, descriptor, error))
        return secret;
    Error ignored;
    credentials_revoke(database, grant->name, &ignored);
    return false;
}

static bool grant(const Arguments *arguments, Error *error) {
    Grant wanted;
    if (!read_grant(arguments, &wanted, error))
        return false;
    const char *path = option_text(arguments, "--output");
    AUTO_CLOSE int file = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (path && file < 0)
        return errno == EEXIST ? fail(error, ERROR_INPUT,
                                      "\"%s\" exists, and a secret is never written over", path)
                               : fail_errno(error, ERROR_INPUT, "could not make \"%s\"", path);
    Database *database = database_open(database_address(option_text(arguments, "--db")), error);
    bool granted = database && grant_and_deliver(database, &wanted, path, file, error);
    database_close(database);
    if (granted)
        say("Granted the %s %s \"%s\". %s is its only copy.", wanted.kind,
            grant_is_token(&wanted) ? "token" : "key", wanted.name, path ? path : "This");
    else if (path)
        unlink(path);
    return granted;
}

const Subcommand grant_command = {
    .name = "grant",
    .operands = "KIND NAME",
    .summary = "Make a read or write token, or a key for a worker or pool",
    .example = "pool cluster --expires 30d -o cluster.key",
    .fewest_operands = 2,
    .most_operands = 2,
    .first_operands = kinds,
    .options =
        (const Option[]){
            {"--output", "FILE", "a new file that only you can read (default: stdout)",
             .short_name = "-o"},
            {"--expires", "DURATION", .help = "how long it is valid, as in 12h (default: no end)"},
            {"--compile-only", .help = "a key that may compile for others, who trust its builds"},
            DATABASE_OPTION,
            {0}},
    .run = grant,
};
