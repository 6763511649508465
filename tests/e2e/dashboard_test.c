// `tiletune dashboard`, and what the dashboard's actions ask of a real server.
#include <signal.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/made_results.h"
#include "tests/support/needs.h"
#include "tests/support/web_site.h"
#include "workers/confinement_parts.h"

static const char *url;

static const char *wait_for_line(const char *path) {
    for (double until = clock_now() + 90; !strchr(read_file(path), '\n'); clock_sleep(0.05))
        expect(clock_now() < until, "nothing came to %s", path);
    return format("%.*s", (int)strcspn(read_file(path), "\n"), read_file(path));
}

static Run start_dashboard(void) {
    set_variable("no_proxy", "*");
    Run run = start_tiletune("dashboard", "--port=0", "--no-browser");
    url = wait_for_line(run.out_path);
    return run;
}

static void stop(Run run) {
    kill(run.process, SIGINT);
    expect_status(finish(run), 0);
}

static json_t *get(const char *path) {
    return output_json(run_program("curl", "-s", format("%s" API_ROOT "/%s", url, path)));
}

// Until that member of the newest campaign is `value`, or if that is NULL a number.
static json_t *wait_for(const char *member, const char *value) {
    for (double until = clock_now() + 90;; clock_sleep(0.1)) {
        json_t *campaign = at(get("overview"), "items.0"), *found = at(campaign, member);
        if (value ? string_equal(json_text_at(campaign, member), value) : json_is_number(found))
            return campaign;
        expect(clock_now() < until, "%s never came", member);
    }
}

TEST(it_opens_a_browser_and_gives_way_on_a_taken_port) {
    const char *browser =
        write_file("browser", format("#!/bin/sh\necho \"$1\" >%s\n", sandbox("opened")));
    chmod(browser, 0755);
    set_variable("BROWSER", browser);
    Run quiet = start_dashboard();
    expect_members(get("session"), "{`access`: `read`, `fleet`: false}");
    expect_refusal(tiletune("dashboard", "--port", strrchr(url, ':') + 1), 3, "could not listen");
    expect_refusal(tiletune("dashboard", "--port=65536"), 2, "--port");
    assert_false(is_file(sandbox("opened")));
    Run first = start_tiletune("dashboard", "--no-browser");
    const char *taken = wait_for_line(first.out_path);
    Run second = start_tiletune("dashboard");
    assert_string_equal(wait_for_line(sandbox("opened")), wait_for_line(second.out_path));
    assert_string_not_equal(wait_for_line(second.out_path), taken);
    expect_text(read_file(second.err_path), "Taking another port");
    stop(quiet);
    stop(first);
    stop(second);
}

TEST(a_running_tune_shows_its_progress_and_a_killed_one_does_not) {
    Run dashboard = start_dashboard();
    const char *kernel = made_kernel(5000, false, "usleep(1000)");
    Run tune = start_tiletune("tune", kernel, "--name=live", "--trials=4000", "--jobs=1");
    wait_for("seconds_left", NULL);
    json_t *campaign = wait_for("gain", NULL);
    expect_members(campaign, "{`state`: `running`, `local`: true, `goal`: 4000, `ended_at`: null}");
    assert_true(json_number_at(campaign, "rate") > 0 &&
                json_number_at(campaign, "seconds_left") > 0);
    expect_members(at(get("campaigns/live/overview"), "targets.0"),
                   "{`phase`: `search`, `provisional`: true}");
    kill(tune.process, SIGKILL);
    finish(tune);
    expect_members(wait_for("state", "stopped"),
                   "{`rate`: null, `seconds_left`: null, `workers`: 0}");
    succeed("tune", kernel, "--name=live", "--trials=1");
    json_t *done = get("campaigns/live/overview");
    expect_members(done, "{`state`: `done`}");
    json_t *trial = get(
        format("campaigns/live/trials/%lld", json_integer_value(at(done, "targets.0.winner.id"))));
    const char *arguments = json_text_at(trial, "command") + strlen("tiletune");
    expect_status(run_program("sh", "-c", format("\"$0\" %s", arguments), tiletune_program()), 0);
    stop(dashboard);
}

// Gives the folder that it was unpacked in.
static const char *unpack(const char *path, const char *folder) {
    Error error;
    assert_true(folder_make(sandbox(folder), &error));
    expect_status(run_program("curl", "-sS", "--fail-with-body", "-o", sandbox("archive"),
                              format("%s" API_ROOT "/%s", url, path)),
                  0);
    Run tar =
        expect_status(run_program("tar", "-xzf", sandbox("archive"), "-C", sandbox(folder)), 0);
    assert_string_equal(tar.err, "");
    return sandbox(folder);
}

static void expect_same_library(const char *campaign, const char *kernel) {
    Error error;
    const char *served = unpack(format("campaigns/%s/export?format=library", campaign), campaign),
               *written = format("%s-written", served);
    assert_true(folder_make(written, &error));
    succeed("export", campaign, "--format=library", "-o", format("%s/%s_tuned.h", written, kernel));
    expect_status(run_program("diff", "-r", served, written), 0);
}

TEST(downloads_are_what_the_commands_write) {
    site_open((WebSettings){0});
    url = web_server_url(site.server);
    made_start("examples/saxpy", "é \"c\"");
    made_store();
    made_start("examples/saxpy", "cpu");
    const char *long_name = format("CPU %0120d", 0); // more than a tar header holds
    made_row(made_target(long_name, 0, 2, ""), "", 1, 0);
    made_store();
    expect_same_library("cpu", "saxpy");
    succeed("export", "cpu", "--format=vllm", "--size-key=n", "-o", sandbox("tables"));
    const char *served = unpack("campaigns/cpu/export?format=vllm&size_key=n", "vllm");
    expect_status(run_program("diff", "-r", format("%s/saxpy_vllm", served), sandbox("tables")), 0);
    for (const char *const *form = NAMES("json", "csv", "t4"); *form; form++)
        assert_string_equal(
            site_call("GET", format("campaigns/cpu/results?format=%s", *form), NULL).body,
            succeed("results", "cpu", "--format", *form).out);
    expect_text(site_call("GET", "campaigns/%C3%A9%20%22c%22/results", NULL).headers,
                "filename=\"____c__results.json\"");
    expect_text(site_call("GET", "campaigns/cpu/export?prefix=p", NULL).headers, "\"p_tuned.h\"");
    expect_reply(site_call("GET", "campaigns/cpu/results?format=xml", NULL), 400, "unknown format");
    expect_reply(site_call("GET", "campaigns/cpu/export?size_key=n", NULL), 400, "for vllm");
    expect_reply(site_call("GET", "campaigns/cpu/export?format=vllm&size_key=m", NULL), 400,
                 "size_key: unknown shape key");
    expect_no_text(site_call("GET", "campaigns/cpu/export?format=vllm&size_key=m", NULL).body,
                   "--");
    succeed("tune", "tests/fixtures/recordings/attention-H100.json.gz", "--name=recorded",
            "--trials=100", "--strategy=random");
    assert_string_equal(
        site_call("GET", "campaigns/recorded/export?allow_replayed=true&max_error=0.005", NULL)
            .body,
        succeed("export", "recorded", "--allow-replayed", "--max-error=0.005").out);
    site_close();
}

static void store_for_gpu(const char *name, const char *config, const char *compiler) {
    made_start("tests/fixtures/grid", name);
    Target *target = made_target("H100", 90, 132, "");
    if (compiler)
        string_copy_into(target->device.compiler, sizeof target->device.compiler, compiler);
    made_row(target, config, 1, 0);
    made_store();
}

TEST(a_cuda_library_is_compiled_for_its_download) {
    cuda_include();
    Run dashboard = start_dashboard();
    store_for_gpu("own", "TILE=2", NULL);
    expect_same_library("own", "grid");
    store_for_gpu("foreign", "", "NVRTC 1.0");
    expect_text(
        json_string_value(at(get("campaigns/foreign/export?format=library"), "error.message")),
        "tuned with NVRTC 1.0");
    stop(dashboard);
    Server server = start_server(NO_OPTIONS);
    url = server.url;
    store_for_gpu("submitted", "TILE=16", NULL);
    if (landlock_is_available())
        expect_same_library("submitted", "grid");
    else
        expect_text(json_string_value(
                        at(get("campaigns/submitted/export?format=library"), "error.message")),
                    "Landlock");
    stop_server(server);
}

static Run submit(const char *token, const char *body) {
    return run_program("curl", "-s", "-H", format("Authorization: Bearer %s", token), "-d",
                       keep(json_to_line(parse(body))), format("%s" API_ROOT "/campaigns", url));
}

TEST(a_built_in_is_submitted_by_its_name) {
    use_new_home("built-ins");
    Server server = start_server(NO_OPTIONS);
    url = server.url;
    const char *token = wait_for_line(succeed("grant", "write", "tester").out_path);
    expect_text(column(at(get("kernels"), "items"), "name"), "attention attention_cpu");
    static const char *const refusals[][2] = {
        {"{`kernel`: `../examples/saxpy`}", "unknown kernel"},
        {"{`kernel`: 1}", "must be a string"},
        {"{`kernel`: `attention_cpu`, `parcel`: {}}", "exclude each other"},
        {"{`kernel`: `attention_cpu`, `shapes`: [{`length`: -1}]}", "length"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        expect_text(
            json_string_value(at(output_json(submit(token, refusals[i][0])), "error.message")),
            refusals[i][1]);
    expect_members(
        output_json(submit(token, "{`kernel`: `attention_cpu`, `name`: `named`,"
                                  " `shapes`: [{`length`: 64}], `orders`: {`trials`: 1}}")),
        "{`name`: `named`, `kernel`: `attention_cpu`}");
    start_worker(server, "node", "--device", "cpu");
    wait_for_end("named", 0);
    expect_members(get("session"), "{`fleet`: true}");
    expect_members(get("campaigns/named/overview"), "{`state`: `done`, `trials`: 1, `gain`: 1}");
    stop_server(server);
}

RUN_TESTS(T(it_opens_a_browser_and_gives_way_on_a_taken_port),
          T(a_running_tune_shows_its_progress_and_a_killed_one_does_not),
          T(downloads_are_what_the_commands_write), T(a_cuda_library_is_compiled_for_its_download),
          T(a_built_in_is_submitted_by_its_name))
