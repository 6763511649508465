#include "tests/support/played_worker.h"

#include "core/base/clock.h"
#include "workers/agent/worker.h"

static const double PATIENCE_SECONDS = 150;

Link played_connect(Server server, const char *key_file) {
    Error error;
    Link link = {0};
    json_t *keys = keep_json(worker_read_keys(key_file, &error));
    expect(keys && link_connect(&link, server.endpoint, keys, &error), "%s", error.message);
    return link;
}

json_t *played_hello(const char *name, const char *changes) {
    json_t *hello = parse(
        format("{`name`: `%s`, `host`: `here`, `language`: `c`, `jobs`: 1, `slots`: 2, `device`:"
               " {`name`: `Model A`, `arch`: `x86_64`, `compiler`: `cc 1`, `driver`: `1.0`}}",
               name));
    merge_patch(hello, parse(changes));
    return json_incref(hello);
}

json_t *played_await(Link *link, MessageType wanted) {
    for (double until = clock_now() + PATIENCE_SECONDS; clock_now() < until;
         link_wait(link, -1, -1, 20)) {
        MessageType type;
        for (json_t *body; (body = link_receive(link, NULL, &type));)
            if (keep_json(body) && type == wanted)
                return body;
    }
    stop_test(__FILE__, __LINE__, "no message of type %d came", wanted);
}

json_t *played_await_job(Link *link) {
    return json_array_get(json_object_get(played_await(link, MESSAGE_LEASE), "jobs"), 0);
}

void played_answer(Link *link, const json_t *job, json_t *trials) {
    link_send(
        link, NULL, MESSAGE_RESULT,
        json_pack("{s[{sI so}]}", "results", "id", json_integer_at(job, "id"), "trials", trials));
}

Player player_join(Server server, const char *name, const char *changes, double factor) {
    Player player = {played_connect(server, pool_key()), name, factor, .most_search = SIZE_MAX,
                     .kept = keep_json(json_array())};
    link_send(&player.link, NULL, MESSAGE_HELLO, played_hello(name, changes));
    played_await(&player.link, MESSAGE_WELCOME);
    return player;
}

static bool answer(Player *player, const json_t *lease) {
    bool is_search = string_equal(json_text_at(lease, "stage"), "search");
    if (is_search && player->searched >= player->most_search)
        return false;
    player->searched += is_search;
    json_t *trials = json_array(), *config;
    size_t index;
    json_array_foreach (json_object_get(lease, "configs"), index, config)
        json_array_append_new(
            trials, json_pack("{ss sf sf sb s{ss*}}", "status", "ok", "error", 0.0, "ms",
                              player->factor * (json_number_at(config, "X") + 1),
                              "device_was_shared", player->is_shared, "details", "disturbed",
                              player->is_shared ? "another process used the GPU" : NULL));
    played_answer(&player->link, lease, trials);
    return true;
}

static void play(Player *player) {
    MessageType type;
    for (json_t *body; (body = link_receive(&player->link, NULL, &type)); json_decref(body)) {
        if (type == MESSAGE_CAMPAIGN || type == MESSAGE_LEAVE)
            json_array_clear(player->kept);
        if (type == MESSAGE_CAMPAIGN)
            link_send(&player->link, NULL, MESSAGE_READY,
                      json_pack("{sI}", "assignment", json_integer_at(body, "assignment")));
        if (type == MESSAGE_HEARTBEAT)
            link_send(&player->link, NULL, MESSAGE_HEARTBEAT, json_object());
        if (type == MESSAGE_LEASE)
            json_array_extend(player->kept, json_object_get(body, "jobs"));
    }
    for (size_t i = 0; i < json_array_size(player->kept);)
        if (answer(player, json_array_get(player->kept, i)))
            json_array_remove(player->kept, i);
        else
            i++;
}

void players_play(Player *players, size_t count) {
    for (size_t i = 0; i < count; i++)
        play(&players[i]);
    clock_sleep(0.005);
}

json_t *players_play_until(Player *players, size_t count, Server server, const char *event,
                           const char *members) {
    for (double until = clock_now() + PATIENCE_SECONDS; clock_now() < until;) {
        json_t *found = json_array_get(events_of(server.run, event, members), 0);
        if (found)
            return found;
        for (int i = 0; i < 10; i++)
            players_play(players, count);
    }
    stop_test(__FILE__, __LINE__, "no \"%s\" with %s came:\n%s", event, members,
              read_file(server.run.err_path));
}

void players_leave(Player *players, size_t count) {
    for (size_t i = 0; i < count; i++) {
        link_send(&players[i].link, NULL, MESSAGE_GOODBYE, json_object());
        link_close(&players[i].link, 1000);
    }
}
