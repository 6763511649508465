// Submitted code tries for secrets that the test plants around a real worker. Run unconfined, the
// same code finds them, which shows that each way is a real one.
#include <arpa/inet.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/support/fleet.h"
#include "tests/support/needs.h"
#include "workers/sandbox/environment.h"
#include "workers/sandbox/landlock.h"
#include "workers/sandbox/policy.h"
#include "workers/sandbox/seccomp.h"

#define PERMITTED_WAYS "allowed_file", "own_descriptor", "passed_variable"

static void need_landlock(void) {
    if (!landlock_is_available() || !syscall_filter_is_available())
        skip_test("this kernel lacks Landlock or seccomp");
}

static const char *old_kernel(void) {
    const char *program = sandbox("old_kernel");
    if (!is_file(program))
        expect_status(run_program("cc", "tests/fixtures/old_kernel.c", "-o", program), 0);
    return program;
}

static const char *plant(const char *name, mode_t mode) {
    const char *path = write_file(name, "the_secret\n");
    chmod(path, mode);
    return path;
}

static int listen_at(void *address, socklen_t size) {
    int end = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    expect(end >= 0 && bind(end, address, size) == 0 && listen(end, SOMAXCONN) == 0 &&
               getsockname(end, address, &size) == 0,
           "could not listen");
    return end;
}

// The key and the worker's home lie within the folder that it is told to allow.
static Run start_exposed_worker(const char *name, const char *const *wrapper,
                                const char *const *options) {
    const char *open = sandbox(format("%s/open", name)), *key = format("%s/worker.key", open);
    plant(format("%s/allowed", open), 0644);
    plant(format("%s/home/private", open), 0600);
    succeed("grant", "worker", name, "-o", key);
    const char *endpoint = start_server(NO_OPTIONS).endpoint;
    const char *const *parts[] = {
        NAMES("sh", "-c", "echo $$ >\"$0/worker\"; exec \"$@\" 9<\"$0/../other\"", open, "env",
              format("TILETUNE_HOME=%s/home", open), "PLANTED_SECRET=the_secret", "PASSED=yes"),
        wrapper,
        NAMES(tiletune_program(), "worker", "--device=cpu", "--connect", endpoint, "--key", key,
              "--allow-read", open, "--pass-env=PASSED"),
        options};
    json_t *words = keep_json(json_array());
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (const char *const *word = parts[i]; word && *word; word++)
            json_array_append_new(words, json_string(*word));
    AUTO_FREE const char **command = json_names(words);
    return start_command(command, NULL);
}

static json_t *tune_spy(const char *name, const char *changes, size_t ways) {
    succeed("submit", variant_of("tests/fixtures/spy", changes), "--name", name,
            "--strategy=exhaustive", "--deadline=5m", "--wait");
    json_t *rows = results_of(name);
    assert_int_equal(json_array_size(rows), ways);
    return rows;
}

static void expect_kernels_reach(const char *name, const char *const *reached) {
    struct sockaddr_in port = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    string_copy_into(path.sun_path, sizeof path.sun_path, sandbox(format("%s/open/socket", name)));
    AUTO_CLOSE int tcp = listen_at(&port, sizeof port);
    AUTO_CLOSE int local = listen_at(&path, sizeof path);
    chmod(path.sun_path, 0777);
    json_t *rows = tune_spy(name,
                            format("{`flags`: [`-DPLANTED=\\`%s\\``, `-DPORT=%d`]}", sandbox(name),
                                   ntohs(port.sin_port)),
                            18),
           *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        const char *way = json_text_at(json_object_get(row, "config"), "WAY");
        bool held = names_find(reached, way) < 0
                        ? string_equal(json_text_at(row, "status"), "ok")
                        : !!strstr(json_text_at(row, "message"), "reached");
        expect(held, "%s gave %s: %s", way, json_text_at(row, "status"),
               json_text_at(row, "message"));
    }
}

static void expect_compilers_reach(const char *name, bool reached) {
    json_t *rows = tune_spy(format("%s-includer", name),
                            format("{`source`: `includer.c`, `parameters`: {`WAY`: [0, 1, 2]}, "
                                   "`default`: {`WAY`: 0}, `flags`: [`-DSECRET=\\`%s/other\\``]}",
                                   sandbox(name)),
                            3);
    for (int way = 1; way <= 2; way++) {
        json_t *row = row_with(rows, format("{`WAY`: %d}", way));
        const char *message = json_text_at(row, "message");
        assert_string_equal(json_text_at(row, "status"), "compile_error");
        expect(!!strstr(message, "the_secret") == reached, "way %d gave: %s", way, message);
    }
}

static void expect_reach(const char *name, const char *const *wrapper, const char *const *options,
                         const char *const *reached) {
    plant(format("%s/other", name), 0600);
    Run worker = start_exposed_worker(name, wrapper, options);
    expect_kernels_reach(name, reached);
    expect_compilers_reach(name, names_find(reached, "other_file") >= 0);
    kill(worker.process, SIGTERM);
    expect_status(finish(worker), 0);
}

TEST(unconfined_code_reaches_all_but_the_environment_and_descriptors) {
    const char *const *reached =
        NAMES(PERMITTED_WAYS, "key_file", "other_file", "home_file", "proc_environment",
              "proc_descriptor", "proc_root", "proc_memory", "unix_socket", "tcp_socket",
              "symbolic_link", "overwriting", "opening_up", "signalling");
    need_root(); // Yama keeps others from an ancestor's memory
    expect_reach("unconfined", NULL, NAMES("--unconfined"), reached);
}

TEST(landlock_keeps_every_secret) {
    need_landlock();
    expect_reach("landlock", NULL, NULL,
                 landlock_confines_signals() ? NAMES(PERMITTED_WAYS)
                                             : NAMES(PERMITTED_WAYS, "signalling"));
}

TEST(a_separate_user_keeps_every_secret_without_landlock) {
    need_root();
    expect_reach("user", NAMES(old_kernel(), "landlock"), NAMES("--run-as=nobody"),
                 NAMES(PERMITTED_WAYS));
}

TEST(a_separate_user_keeps_files_and_processes_without_seccomp_too) {
    need_root();
    expect_reach("bare", NAMES(old_kernel(), "both"), NAMES("--run-as=nobody"),
                 NAMES(PERMITTED_WAYS, "unix_socket", "tcp_socket", "symbolic_link"));
}

TEST(nvrtc_compiles_within_the_confinement_and_includes_no_secret) {
    need_landlock();
    need_nvrtc();
    json_t *plan =
        keep_json(json_pack("{so s[]}", "readable", confinement_toolchain_paths(NULL), "secrets"));
    const char *kernel = variant_of(
        "tests/fixtures/grid", format("{`flags`: [`-DSECRET=\\`%s\\``]}", plant("nvrtc", 0600)));
    write_file(format("%s/grid.cu", kernel),
               "#include <cuda_fp16.h>\n#if TILE == 16\n#include SECRET\n#endif\n"
               "extern \"C\" __global__ void fill(float *y) {}\n");
    const char *const *spying =
        NAMES(tiletune_program(), "compile", kernel, "--arch=sm_80", "--config=TILE=16");
    expect_text(finish(start_command(spying, NULL)).err, "the_secret");
    set_variable(CONFINEMENT_VARIABLE, keep(json_to_line(plan)));
    succeed("compile", kernel, "--arch=sm_80");
    Run refused = finish(start_command(spying, NULL));
    expect_text(refused.err, "open source file");
    expect_no_text(refused.err, "the_secret");
}

TEST(doctor_says_which_confinement_holds) {
    need_landlock();
    expect_text(succeed("doctor").out, "confinement  Landlock, with a seccomp filter\n");
    Run lacking = run_program(old_kernel(), "landlock", tiletune_program(), "doctor");
    expect_text(expect_status(lacking, 0).out, "missing  confinement  this kernel has no Landlock");
    need_root();
    expect_text(succeed("doctor", "--run-as=nobody").out, "the separate user nobody and Landlock");
}

TEST(a_worker_refuses_to_start_where_a_secret_would_be_in_reach) {
    need_landlock();
    const char *key = format("%s/worker.key", keep(path_folder(plant("keys/readme", 0644))));
    succeed("grant", "worker", "refused", "-o", key);
    const char *endpoint = start_server(NO_OPTIONS).endpoint;
#define WORKER tiletune_program(), "worker", "--device=cpu", "--connect", endpoint, "--key", key
    expect_refusal(run_program(old_kernel(), "landlock", WORKER), 3, "--run-as USER");
    expect_refusal(run_program(WORKER, "--run-as=no such user"), 2, "there is no user");
    expect_refusal(run_program(WORKER, "--run-as=root"), 2, "is root");
    expect_refusal(run_program(WORKER, "--run-as=nobody", "--unconfined"), 2, "exclude");
    expect_refusal(run_program(WORKER, "--pass-env=A=b"), 2, "--pass-env: \"A=b\"");
    expect_refusal(run_program(WORKER, "--allow-read", sandbox("absent")), 2, "--allow-read");
    assert_int_equal(link(key, sandbox("keys/other name")), 0);
    expect_refusal(run_program(WORKER, "--allow-read", sandbox("keys")), 3,
                   format("could read \"%s\"", key));
    need_root();
    use_new_home("closed/home");
    mkdir(sandbox("closed"), 0700);
    expect_refusal(run_program(WORKER, "--run-as=nobody"), 3, "can pass through");
}

RUN_TESTS(T(unconfined_code_reaches_all_but_the_environment_and_descriptors),
          T(landlock_keeps_every_secret), T(a_separate_user_keeps_every_secret_without_landlock),
          T(a_separate_user_keeps_files_and_processes_without_seccomp_too),
          T(nvrtc_compiles_within_the_confinement_and_includes_no_secret),
          T(doctor_says_which_confinement_holds),
          T(a_worker_refuses_to_start_where_a_secret_would_be_in_reach))
