#include "tuner/hf_model/python_package.h"

#include <string.h>

#include "core/base/files.h"
#include "core/base/process.h"
#include "workers/toolchains/python/interpreter.h"

// The package in this program's tree comes first, and the current folder is not searched.
static const char script[] = "import importlib.util, json, sys\n"
                             "sys.path[:] = [sys.argv[1], *filter(None, sys.path)]\n"
                             "if importlib.util.find_spec('tiletune'):\n"
                             "    from tiletune._model.questions import answer\n"
                             "    answer(sys.argv[2], json.loads(sys.argv[3]))\n"
                             "else:\n"
                             "    print('\\n' + json.dumps({'error': sys.executable + ' does not "
                             "have the package tiletune'}))\n";

json_t *package_ask(const char *question, const json_t *request, double seconds, Error *error) {
    json_auto_t *found = python_inspect(error);
    const char *python = json_text_at(found, "executable");
    AUTO_FREE char *tree = path_beside_program("python"), *line = json_to_line(request);
    AUTO_TEXT Text output = {0};
    // In this group it gets Ctrl-C too.
    Command command = {NAMES(python, "-Bc", script, tree, question, line), .joins_group = true};
    if (!found || !process_run(command, seconds, &output, error))
        return NULL;
    json_auto_t *lines = json_split(text_string(&output), "\n");
    for (size_t i = json_array_size(lines); i-- > 0;) { // libraries may print as they exit
        json_auto_t *answer = json_loads(json_string_value(json_array_get(lines, i)), 0, NULL);
        if (json_object_get(answer, "result"))
            return json_incref(json_object_get(answer, "result"));
        if (json_object_get(answer, "error")) {
            error_set(error, ERROR_INPUT, "%s", json_text_at(answer, "error"));
            return NULL;
        }
    }
    error_set(error, ERROR_ENVIRONMENT, "\"%s\" does not answer as Python does", python);
    return NULL;
}
