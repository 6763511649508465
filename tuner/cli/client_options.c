#include "tuner/cli/client_options.h"

ClientOptions client_options(const Arguments *arguments) {
    return (ClientOptions){.server = option_text(arguments, "--server"),
                           .token_file = option_text(arguments, "--token-file"),
                           .database = option_text(arguments, "--db")};
}
