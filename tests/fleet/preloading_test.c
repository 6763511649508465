// A worker imports PyTorch once, and its compilers and runners are copies of that process.
#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"

// Each process notes in `sys` whether it was the one to import PyTorch.
static void watch_imports(void) {
    write_file("site/sitecustomize.py", "import os, sys\n"
                                        "class Watcher:\n"
                                        "    def find_spec(self, name, path=None, target=None):\n"
                                        "        if name == 'torch':\n"
                                        "            sys.torch_importer = os.getpid()\n"
                                        "sys.meta_path.insert(0, Watcher())\n");
    set_variable("PYTHONPATH", sandbox("site"));
}

// The kernel's way "raises" tells who that was. `checks` run in every compiler and runner.
static void add_kernel(const char *name, const char *checks) {
    json_t *spec = parse(read_file("tests/fixtures/python/kernel.json"));
    merge_patch(spec, parse(format("{`name`: `%s`, `arrays`: `torch`,"
                                   " `parameters`: {`WAY`: [`plain`, `crashes`, `raises`]}}",
                                   name)));
    write_file(format("calls/%s/kernel.json", name), keep(json_to_line(spec)));
    write_file(format("calls/%s/scaled.py", name),
               format("import os, sys, tempfile, torch\n"
                      "assert not hasattr(torch, 'left_by_a_kernel')\n"
                      "torch.left_by_a_kernel = True\n"
                      "%s\n"
                      "def scaled(y, x, a, n, WAY, X):\n"
                      "    if WAY == 'crashes': os.abort()\n"
                      "    if WAY == 'raises': raise ValueError(f'by {sys.torch_importer}.')\n"
                      "    y += a * x\n"
                      "def exact(y, x):\n"
                      "    y += x / 2\n",
                      checks));
}

static const char *importer_for(const char *campaign) {
    json_t *rows = results_of(campaign);
    assert_string_equal(json_text_at(row_with(rows, "{`WAY`: `plain`}"), "status"), "ok");
    assert_string_equal(json_text_at(row_with(rows, "{`WAY`: `crashes`}"), "status"), "crash");
    const char *message = json_text_at(row_with(rows, "{`WAY`: `raises`}"), "message");
    expect_text(message, "ValueError: by ");
    return format("%.*s", (int)strcspn(message, "."), message);
}

TEST(the_kernels_of_a_set_share_one_import_and_nothing_else) {
    need_python("torch");
    watch_imports();
    add_kernel("one", "");
    add_kernel("two", "");
    succeed("tune", sandbox("calls"), "--name=local", "--trials=3");
    assert_string_equal(importer_for("local/one"), importer_for("local/two"));
}

TEST(each_copy_in_a_fleet_is_confined_to_its_own_campaign) {
    need_python("torch");
    use_new_home("fleet-home");
    watch_imports();
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "node", "--device", "cpu");
    const char *confinement = json_text_at(wait_for_event(worker, "confinement"), "message");
    const char *checks = string_starts_with(confinement, "none")
                             ? ""
                             : format("assert tempfile.gettempdir() == os.environ['HOME']\n"
                                      "tempfile.TemporaryFile()\n"
                                      "try: open('%s').read()\n"
                                      "except PermissionError: pass\n"
                                      "else: raise AssertionError('it is not confined')",
                                      pool_key());
    add_kernel("one", checks);
    add_kernel("two", checks);
    succeed("submit", sandbox("calls"), "--name=fleet", "--trials=3", "--wait");
    assert_string_equal(importer_for("fleet/one"), importer_for("fleet/two"));
    stop_server(server);
}

RUN_TESTS(T(the_kernels_of_a_set_share_one_import_and_nothing_else),
          T(each_copy_in_a_fleet_is_confined_to_its_own_campaign))
