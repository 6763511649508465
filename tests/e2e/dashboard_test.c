// `tiletune dashboard`, and what the dashboard's actions ask of a real server.
#include <signal.h>
#include <sys/stat.h>

#include "core/base/clock.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/made_results.h"
#include "tests/support/needs.h"
#include "tests/support/web_site.h"
#include "workers/sandbox/landlock.h"

static const char *url, *read_token;

static const char *wait_for_line(const char *path) {
    for (double until = clock_now() + 90; !strchr(read_file(path), '\n'); clock_sleep(0.05))
        expect(clock_now() < until, "nothing came to %s", path);
    return format("%.*s", (int)strcspn(read_file(path), "\n"), read_file(path));
}

// Later requests go to the first link in the text.
static void follow_link(const char *text) {
    const char *start = strstr(text, "http://"), *mark = strstr(text, "/#token=");
    expect(start && mark, "no link is in:\n%s", text);
    set_variable("no_proxy", "*");
    url = format("%.*s", (int)(mark - start), start);
    mark += strlen("/#token=");
    read_token = format("%.*s", (int)strcspn(mark, "\"\n"), mark);
}

static void use_server(Server server) {
    url = server.url;
    read_token = wait_for_line(read_token_file());
}

// Its output goes to a file with that mode.
static Run start_logged(const char *log, mode_t mode, const char *options) {
    assert_int_equal(chmod(write_file(log, ""), mode), 0);
    return start_command(NAMES("sh", "-c", format("exec \"$0\" dashboard %s >\"$1\"", options),
                               tiletune_program(), sandbox(log)),
                         NULL);
}

static Run start_dashboard(void) {
    Run run = start_logged("link", 0600, "--port=0 --no-browser");
    follow_link(wait_for_line(sandbox("link")));
    return run;
}

static void stop(Run run) {
    kill(run.process, SIGINT);
    expect_status(finish(run), 0);
}

static json_t *get(const char *path) {
    return output_json(run_program("curl", "-s", "--oauth2-bearer", read_token,
                                   format("%s" API_ROOT "/%s", url, path)));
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

TEST(it_gives_way_on_a_taken_port_unless_that_was_asked_for) {
    Run quiet = start_dashboard();
    expect_refusal(tiletune("dashboard", "--port", strrchr(url, ':') + 1), 3, "could not listen");
    expect_refusal(tiletune("dashboard", "--port=65536"), 2, "--port");
    Run first = start_tiletune("dashboard", "--no-browser");
    wait_for_line(first.out_path);
    Run second = start_tiletune("dashboard", "--no-browser");
    expect_no_text(wait_for_line(second.out_path), ":7412");
    expect_text(read_file(second.err_path), "Taking another port");
    stop(quiet);
    stop(first);
    stop(second);
}

static mode_t mode_of(const char *path) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 0777;
}

TEST(a_browser_gets_the_token_through_a_private_page_that_ends_with_the_dashboard) {
    const char *browser = write_file("browser", format("#!/bin/sh\nenv >%s\necho \"$@\" >%s\n",
                                                       sandbox("env"), sandbox("opened")));
    chmod(browser, 0755);
    set_variable("BROWSER", browser);
    Run quiet = start_dashboard();
    expect_members(get("session"), "{`access`: `read`, `signed_in`: true, `fleet`: false}");
    assert_false(is_file(sandbox("opened")));
    const char *other_token = read_token;

    Run run = start_logged("private", 0600, "--port=0");
    const char *page = wait_for_line(sandbox("opened"));
    expect_text(read_file(page), wait_for_line(sandbox("private")));
    follow_link(read_file(page));
    assert_true(json_is_array(at(get("campaigns"), "items")));
    assert_int_equal(mode_of(page), 0600);
    assert_int_equal(mode_of(keep(path_folder(page))), 0700);
    for (const char *const *seen = NAMES(page, read_file(sandbox("env")), read_file(run.err_path),
                                         succeed("credentials", "--json").out);
         *seen; seen++)
        expect_no_text(*seen, read_token);
    read_token = other_token;
    expect_members(get("session"), "{`access`: `none`, `rejected`: true}");
    stop(run);
    assert_false(is_file(page));
    stop(quiet);
}

TEST(the_token_stays_out_of_a_log_that_others_can_read) {
    assert_int_equal(chmod(sandbox(""), 0755), 0);
    Run run = start_logged("public", 0644, "--port=0 --no-browser");
    wait_for_text(run.err_path, "Ctrl-C");
    const char *named = strchr(read_file(run.err_path), '"') + 1;
    follow_link(read_file(format("%.*s", (int)strcspn(named, "\""), named)));
    assert_string_equal(read_file(sandbox("public")), format("%s\n", url));
    expect_no_text(read_file(run.err_path), read_token);
    expect_members(get("session"), "{`access`: `read`}");
    stop(run);

    assert_int_equal(mkdir(sandbox("closed"), 0700), 0);
    run = start_logged("closed/log", 0644, "--port=0 --no-browser");
    expect_text(wait_for_line(sandbox("closed/log")), "#token=");
    stop(run);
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
    expect_status(run_program("curl", "-sS", "--fail-with-body", "--oauth2-bearer", read_token,
                              "-o", sandbox("archive"), format("%s" API_ROOT "/%s", url, path)),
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
    read_token = site.read_token;
    made_start("examples/saxpy", "é \"c\"");
    made_store();
    made_start("examples/saxpy", "cpu");
    const char *long_name = format("CPU %0120d", 0); // more than a tar header holds
    made_row(made_target(long_name, 0, 2, ""), "", 1, 0);
    made_store();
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
    use_server(server);
    store_for_gpu("submitted", "TILE=16", NULL);
    if (landlock_is_available())
        expect_same_library("submitted", "grid");
    else
        expect_text(json_string_value(
                        at(get("campaigns/submitted/export?format=library"), "error.message")),
                    "Landlock");
    stop_server(server);
}

static void store_for_cpu(const char *name, const char *start) {
    const char *kernel = variant_of("examples/saxpy", "{}");
    write_file(format("%s/saxpy.c", basename(kernel)),
               format("%s\n%s", start, read_file("examples/saxpy/saxpy.c")));
    made_start(kernel, name);
    made_row(made_target("CPU", 0, 2, "n=1"), "TILE=256", 1, 0);
    made_row(made_target("CPU", 0, 2, "n=2"), "TILE=1024", 1, 0);
    made_store();
}

TEST(a_c_library_is_read_by_a_confined_compiler_for_its_download) {
    Run dashboard = start_dashboard();
    store_for_cpu("hidden", "#define COUNT(name) static int name##_count;\nCOUNT(call)");
    expect_same_library("hidden", "saxpy");
    stop(dashboard);
    if (!landlock_is_available())
        return;
    Server server = start_server(NO_OPTIONS);
    use_server(server);
    store_for_cpu("sent", "#define COUNT(name) static int name##_count;\nCOUNT(call)");
    expect_same_library("sent", "saxpy");
    store_for_cpu("nosy", format("#define FILE_NAME \"%s\"\n#include FILE_NAME",
                                 write_file("private.h", "#error private words\n")));
    const char *message =
        json_string_value(at(get("campaigns/nosy/export?format=library"), "error.message"));
    expect_text(message, "Permission denied");
    expect_no_text(message, "private words");
    stop_server(server);
}

static Run submit(const char *token, const char *body) {
    return run_program("curl", "-s", "-H", format("Authorization: Bearer %s", token), "-d",
                       keep(json_to_line(parse(body))), format("%s" API_ROOT "/campaigns", url));
}

TEST(a_built_in_is_submitted_by_its_name) {
    use_new_home("built-ins");
    Server server = start_server(NO_OPTIONS);
    use_server(server);
    const char *token = wait_for_line(succeed("grant", "write", "tester").out_path);
    expect_text(column(at(get("kernels"), "items"), "name"),
                "attention attention_backward attention_cpu cache_append");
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

RUN_TESTS(T(it_gives_way_on_a_taken_port_unless_that_was_asked_for),
          T(a_browser_gets_the_token_through_a_private_page_that_ends_with_the_dashboard),
          T(the_token_stays_out_of_a_log_that_others_can_read),
          T(a_running_tune_shows_its_progress_and_a_killed_one_does_not),
          T(downloads_are_what_the_commands_write), T(a_cuda_library_is_compiled_for_its_download),
          T(a_c_library_is_read_by_a_confined_compiler_for_its_download),
          T(a_built_in_is_submitted_by_its_name))
