// A captured Triton program is tuned by a confined worker, under Triton's interpreter.
#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"

TEST(a_capture_is_tuned_on_a_fleet_and_its_table_is_downloaded) {
    need_python("torch, triton");
    need_program("curl");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "node", "--device", "cpu"); // it does not get the program's variables
    set_variable("TRITON_INTERPRET", "1");
    succeed("capture", "-o", sandbox("calls"), "--", "python3", "-B",
            "tests/fixtures/triton_program/train.py", "40,0", "50,1");
    succeed("submit", sandbox("calls"), "--name=mine", "--trials=1", "--wait");
    Run exported = succeed("export", "mine", "--format=triton");
    assert_string_equal(exported.err, ""); // it would name each key that has no winner
    json_t *kernel = json_array_get(json_object_get(output_json(exported), "kernels"), 0);
    assert_int_equal(json_array_size(json_object_get(kernel, "rows")), 2);
    expect_text(succeed("check", write_file("tuned.json", exported.out)).out, "true of 1 kernel");

    const char *token = read_file(read_token_file());
    Run downloaded = run_program("curl", "-sSf", "--noproxy", "*", "--oauth2-bearer",
                                 format("%.*s", (int)strcspn(token, "\n"), token),
                                 format("%s/api/v1/sets/mine/export?format=triton", server.url));
    assert_string_equal(expect_status(downloaded, 0).out, exported.out);
    stop_server(server);
}

RUN_TESTS(T(a_capture_is_tuned_on_a_fleet_and_its_table_is_downloaded))
