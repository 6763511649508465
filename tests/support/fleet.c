#include "tests/support/fleet.h"

#include <signal.h>

#include "core/base/clock.h"

static const double PATIENCE_SECONDS = 150;

static bool has_members(const json_t *entry, json_t *members) {
    const char *key;
    json_t *value;
    json_object_foreach (members, key, value)
        if (!json_equal(json_object_get(entry, key), value))
            return false;
    return true;
}

static json_t *read_events(Run run, const char *event, const char *members) {
    AUTO_TEXT Text log = {0};
    Error error;
    expect(file_read(run.err_path, "log", &log, &error), "%s", error.message);
    json_t *found = json_array(), *wanted = parse(members);
    for (const char *line = text_string(&log), *end; (end = strchr(line, '\n')); line = end + 1) {
        if (!memmem(line, (size_t)(end - line), event, strlen(event)))
            continue; // this is polled, and parsing every line would take a core
        json_auto_t *entry = json_loadb(line, (size_t)(end - line), 0, NULL);
        if (string_equal(json_text_at(entry, "event"), event) && has_members(entry, wanted))
            json_array_append(found, entry);
    }
    return found;
}

json_t *events_of(Run run, const char *event, const char *members) {
    return keep_json(read_events(run, event, members));
}

json_t *wait_for_events(Run run, const char *event, const char *members, size_t count) {
    bool was_over = false;
    for (double until = clock_now() + PATIENCE_SECONDS; !was_over && clock_now() < until;
         clock_sleep(0.02)) {
        was_over = process_has_exited(run.process);
        json_auto_t *found = read_events(run, event, members);
        if (json_array_size(found) >= count)
            return keep_json(json_incref(json_array_get(found, count - 1)));
    }
    stop_test(__FILE__, __LINE__, "the log never had %zu of \"%s\" with %s:\n%s", count, event,
              members, keep(file_tail(run.err_path, 3000)));
}

// `usual` is pairs of an option and its value, each added unless `options` has it.
static Run start_with(const char *command, const char *const *options, const char *const *usual) {
    json_t *words = keep_json(json_pack("[ss]", tiletune_program(), command));
    for (const char *const *word = options; *word; word++)
        json_array_append_new(words, json_string(*word));
    for (; *usual; usual += 2) {
        if (names_find(options, usual[0]) >= 0 || !*usual[0])
            continue;
        json_array_append_new(words, json_string(usual[0]));
        if (*usual[1])
            json_array_append_new(words, json_string(usual[1]));
    }
    AUTO_FREE const char **all = json_names(words);
    return start_command(all, NULL);
}

Server serve_with(const char *const *options) {
    Run run = start_with("serve", options,
                         NAMES("--http", "127.0.0.1:0", "--listen", "tcp://127.0.0.1:*",
                               "--lost-after", "6", "--slow-above", "0"));
    json_t *serving = wait_for_event(run, "serving");
    return (Server){run, json_text_at(serving, "http"),
                    json_string_value(json_array_get(json_object_get(serving, "listen"), 0))};
}

void stop_server(Server server) {
    kill(server.run.process, SIGTERM);
    expect_status(finish(server.run), 0);
}

const char *read_token_file(void) {
    const char *path = format("%s.read-token", getenv("TILETUNE_HOME"));
    if (!is_file(path))
        succeed("grant", "read", "test-reader", "-o", path);
    return path;
}

const char *pool_key(void) {
    const char *path = format("%s.key", getenv("TILETUNE_HOME"));
    if (!is_file(path))
        succeed("grant", "pool", "tests", "-o", path);
    return path;
}

const char *worker_home(const char *name) {
    return format("%s-%s", getenv("TILETUNE_HOME"), name);
}

static bool machine_can_confine(void) {
    static int known = -1;
    if (known < 0) {
        Run run = tiletune("worker", "--connect", format("ipc://%s", sandbox("nobody")), "--device",
                           "cpu", "--idle-exit", "0.01");
        known = run.status == 0;
    }
    return known;
}

Run worker_with(const char *endpoint, const char *name, const char *const *options) {
    const char *home = format("%s", getenv("TILETUNE_HOME"));
    const char *key = names_find(options, "--key") < 0 ? pool_key() : "";
    bool is_confined = names_find(options, "--replay") >= 0 ||
                       names_find(options, "--run-as") >= 0 || machine_can_confine();
    setenv("TILETUNE_HOME", worker_home(name), 1);
    Run run = start_with("worker", options,
                         NAMES("--connect", endpoint, "--key", key, "--name", name,
                               is_confined ? "" : "--unconfined", ""));
    setenv("TILETUNE_HOME", home, 1);
    return run;
}

const pid_t *worker_processes(const char *name, const char *word) {
    const char *home = format("%s", getenv("TILETUNE_HOME"));
    setenv("TILETUNE_HOME", worker_home(name), 1);
    const pid_t *found = processes_with(word);
    setenv("TILETUNE_HOME", home, 1);
    return found;
}
