#include "workers/common/compiler_program.h"

#include <sys/wait.h>

#include "core/base/process.h"
#include "workers/common/build_record.h"
#include "workers/common/compile_failure.h"

bool compiler_run(const json_t *command, int output, Error *error) {
    AUTO_FREE const char **arguments = json_names(command);
    build_record_command(command);
    pid_t compiler =
        process_start(&(Command){arguments, .output = output, .joins_group = true}, error);
    int status = 0;
    if (compiler < 0)
        return false;
    if (waitpid(compiler, &status, 0) == compiler && status == 0)
        return true;
    AUTO_FREE char *end = process_describe_end(status);
    int killer = killing_signal(status);
    return fail(error, killer ? (ErrorKind)(ERROR_SIGNAL + killer) : ERROR_INPUT, "the compiler %s",
                end);
}
