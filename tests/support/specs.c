#include "tests/support/specs.h"
#include "core/formats/spec_file.h"

#include "core/formats/document.h"

json_t *spec_json_in(const char *folder) {
    const char *path = format("%s/kernel.json", folder);
    AUTO_FREE char *text = string_copy(read_file(path));
    Error error;
    expect(document_make_plain(path, text, &error), "%s", error.message);
    return parse(text);
}

Spec *try_saxpy(const char *changes, Error *error) {
    json_t *spec = parse(read_file("examples/saxpy/kernel.json"));
    merge_patch(spec, parse(changes));
    AUTO_FREE char *text = json_dumps(spec, JSON_INDENT(1));
    return spec_parse("k.json", text, strlen(text), error);
}

Spec *saxpy_spec(const char *changes) {
    Error error;
    Spec *spec = try_saxpy(changes, &error);
    expect(spec, "%s", error.message);
    return spec;
}

const char *space_changes(const char *parameters, const char *constraints, const char *standard) {
    return format("{`parameters`: {`TILE`: null, `UNROLL`: null, %s}, `constraints`: [%s],"
                  " `default`: {`TILE`: null, `UNROLL`: null, %s}}",
                  parameters, constraints, standard);
}

Spec *digits_spec(const char *constraints) {
    const char *parameters = "`A`: `range(10)`", *standard = "`A`: 0";
    for (int name = 'B'; name <= 'N'; name++) {
        parameters = format("%s, `%c`: `range(10)`", parameters, name);
        standard = format("%s, `%c`: 0", standard, name);
    }
    return saxpy_spec(space_changes(parameters, constraints, standard));
}
