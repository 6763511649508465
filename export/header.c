// The tuned table as a C99 header that is also valid C++.
#include <stdlib.h>

#include "core/recording.h"
#include "export/c_syntax.h"
#include "export/formats.h"
#include "export/header_tables.h"
#include "export/ranking.h"

// Headers of any release may meet in one translation unit, so these definitions never change; a
// later addition gets a guard of its own.
static const char shared_definitions[] =
    "#ifndef TILETUNE_TYPES_1\n"
    "#define TILETUNE_TYPES_1\n"
    "\n"
    "/* A member that is zero or null matches any device. */\n"
    "typedef struct tiletune_device {\n"
    "    const char *name; /* as the driver gives it: \"NVIDIA H100 80GB HBM3\" */\n"
    "    int arch;         /* the compute capability: 90 for 9.0 */\n"
    "    int sm_count;\n"
    "} tiletune_device;\n"
    "\n"
    "typedef int tiletune_match;\n"
    "#define TILETUNE_MATCH_NONE 0\n"
    "#define TILETUNE_MATCH_EXACT 1\n"
    "\n"
    "static inline int tiletune_same_text(const char *a, const char *b) {\n"
    "    if (!a || !b)\n"
    "        return 0;\n"
    "    while (*a && *a == *b) {\n"
    "        ++a;\n"
    "        ++b;\n"
    "    }\n"
    "    return *a == *b;\n"
    "}\n"
    "\n"
    "static inline int tiletune_same_device(const tiletune_device *asked, const tiletune_device "
    "*known) {\n"
    "    return !asked || ((!asked->name || tiletune_same_text(asked->name, known->name)) &&\n"
    "                      (!asked->arch || asked->arch == known->arch) &&\n"
    "                      (!asked->sm_count || asked->sm_count == known->sm_count));\n"
    "}\n"
    "\n"
    "#endif\n\n";

// '@' stands for the kernel's name.
static const char row_type[] = "typedef struct @_row {\n"
                               "    int device; /* an index into @_devices */\n"
                               "    @_shape shape;\n"
                               "    @_config config;\n"
                               "    double ms;\n"
                               "    double error;\n"
                               "} @_row;\n\n";

static const char lookup_start[] =
    "/* Sets *config to the fastest configuration that was measured on this device and shape with "
    "an\n"
    " * error of max_error or less. If there is none, returns TILETUNE_MATCH_NONE and leaves "
    "*config\n"
    " * alone. The device may be null if the table holds only one. */\n"
    "static inline tiletune_match @_lookup(const tiletune_device *device, @_shape shape,\n"
    "    double max_error, @_config *config) {\n"
    "    int found = -1;\n"
    "    unsigned i;\n"
    "    for (i = 0; i < sizeof @_devices / sizeof @_devices[0]; ++i) {\n"
    "        if (!tiletune_same_device(device, &@_devices[i]))\n"
    "            continue;\n"
    "        if (found >= 0)\n"
    "            return TILETUNE_MATCH_NONE; /* the description fits more than one */\n"
    "        found = (int)i;\n"
    "    }\n"
    "    for (i = 0; i < sizeof @_rows / sizeof @_rows[0]; ++i) {\n"
    "        const @_row *row = &@_rows[i];\n"
    "        if (row->device == found && row->error <= max_error";

static const char lookup_end[] = ") {\n"
                                 "            *config = row->config;\n"
                                 "            return TILETUNE_MATCH_EXACT;\n"
                                 "        }\n"
                                 "    }\n"
                                 "    (void)shape;\n"
                                 "    return TILETUNE_MATCH_NONE;\n"
                                 "}\n\n"
                                 "#endif\n";

typedef struct {
    const char *name;
    CType type;
} Member;

typedef struct {
    Member items[MOST_PARAMETERS];
    size_t count;
} Members;

typedef struct {
    const Results *results;
    const char *kernel;
    Members shape, config;
    Text *text;
} Header;

static void add_template(const Header *header, const char *pattern) {
    for (; *pattern; pattern++) {
        if (*pattern == '@')
            text_add(header->text, header->kernel);
        else
            text_append(header->text, pattern, 1);
    }
}

static Value value_at(const json_t *settings, const char *name) {
    Value value = {0};
    value_from_json(json_object_get(settings, name), &value);
    return value;
}

static void collect_members(Header *header) {
    const Campaign *campaign = &header->results->campaign;
    const Spec *spec = campaign->package->spec;
    const char *key;
    json_t *unused;
    json_object_foreach (json_array_get(spec->shapes, 0), key, unused) {
        CType type = C_LONG_LONG;
        for (size_t i = 0; i < json_array_size(campaign->shapes); i++)
            type = c_widen(type, value_at(json_array_get(campaign->shapes, i), key));
        header->shape.items[header->shape.count++] = (Member){key, type};
    }
    for (size_t i = 0; i < spec->parameter_count; i++) {
        CType type = C_INT;
        for (size_t j = 0; j < spec->parameters[i].count; j++)
            type = c_widen(type, spec->parameters[i].values[j]);
        header->config.items[header->config.count++] = (Member){spec->parameters[i].name, type};
    }
}

static void add_preamble(const Header *header) {
    const Campaign *campaign = &header->results->campaign;
    Digest digest = package_digest(campaign->package);
    add_template(header,
                 "/* Tuned configurations of @, written by tiletune.\n *\n * Campaign:     ");
    c_add_string(header->text, campaign->name);
    text_printf(header->text,
                "\n * Sources:      %s\n * Timing:       %s\n * Error budget: %g\n */\n",
                digest.hex, campaign_timing_name(campaign), campaign->max_error);
    add_template(header, "#ifndef TILETUNE_TABLE_@\n#define TILETUNE_TABLE_@\n\n");
    if (spec_has_tables(campaign->package->spec))
        text_add(header->text, "#include <stddef.h>\n#include <stdint.h>\n\n");
    text_add(header->text, shared_definitions);
}

static void add_members(Text *text, const Members *members) {
    for (size_t i = 0; i < members->count; i++) {
        text_printf(text, "    %s", c_type_prefix(members->items[i].type));
        c_add_member(text, members->items[i].name);
        text_add(text, ";\n");
    }
}

static void add_struct(const Header *header, const char *suffix, const Text *members) {
    text_printf(header->text, "typedef struct %s_%s {\n%s} %s_%s;\n\n", header->kernel, suffix,
                members->length ? members->bytes : "    int unused;\n", header->kernel, suffix);
}

static void add_structs(const Header *header) {
    AUTO_TEXT Text shape = {0};
    AUTO_TEXT Text config = {0};
    add_members(&shape, &header->shape);
    add_members(&config, &header->config);
    header_add_table_members(&config, header->results->campaign.package->spec);
    add_struct(header, "shape", &shape);
    add_struct(header, "config", &config);
    add_template(header, row_type);
}

static void add_values(Text *list, const Members *members, const json_t *settings) {
    for (size_t i = 0; i < members->count; i++) {
        text_separate(list, ", ");
        c_add_value(list, value_at(settings, members->items[i].name));
    }
}

static void add_device(Text *text, const Device *device) {
    text_add(text, "    {");
    c_add_string(text, device->name);
    text_printf(text, ", %d, %d}, /* compiler ", device->capability, device->sm_count);
    c_add_string(text, device->compiler);
    text_add(text, ", driver ");
    c_add_string(text, device->driver);
    text_add(text, " */\n");
}

static void add_row(const Header *header, Text *text, TableArrays *arrays, size_t device,
                    const Target *target, const Row *row) {
    AUTO_TEXT Text shape = {0};
    AUTO_TEXT Text config = {0};
    add_values(&shape, &header->shape, target->shape);
    add_values(&config, &header->config, row->config);
    header_add_table_values(&config, arrays, header->results->campaign.package->spec, row);
    text_printf(text, "    {%zu, {%s}, {%s}, ", device, shape.length ? shape.bytes : "0",
                config.length ? config.bytes : "0");
    text_add_real(text, row->trial.ms);
    text_add(text, ", ");
    text_add_real(text, row->trial.error);
    text_printf(text, "},%s\n",
                device_is_replayed(&target->device) ? " /* replayed from a recording */"
                : row->finalist                     ? ""
                                : " /* provisional: not checked as a finalist */");
}

static void add_devices_and_rows(const Header *header) {
    const Results *results = header->results;
    AUTO_TEXT Text rows = {0};
    AUTO_FREE const char **devices = allocate(results->target_count + 1, sizeof *devices);
    size_t device_count = 0;
    TableArrays arrays = {0};
    add_template(header, "static const tiletune_device @_devices[] = {\n");
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        RowList frontier = ranking_frontier(target, results->campaign.max_error, true);
        if (frontier.count && names_find(devices, target->device.name) < 0) {
            devices[device_count++] = target->device.name;
            add_device(header->text, &target->device);
        }
        for (size_t j = 0; j < frontier.count; j++)
            add_row(header, &rows, &arrays, (size_t)names_find(devices, target->device.name),
                    target, frontier.items[j]);
        free(frontier.items);
    }
    text_printf(header->text, "};\n\n%s", text_string(&arrays.definitions));
    text_free(&arrays.definitions);
    add_template(
        header,
        "/* For each device and shape: the winner, then each slower row that has less error. */\n"
        "static const @_row @_rows[] = {\n");
    text_printf(header->text, "%s};\n\n", text_string(&rows));
}

static void add_lookup(const Header *header) {
    add_template(header, lookup_start);
    for (size_t i = 0; i < header->shape.count; i++) {
        AUTO_TEXT Text member = {0};
        c_add_member(&member, header->shape.items[i].name);
        text_add(header->text, " &&\n            ");
        text_printf(header->text,
                    header->shape.items[i].type == C_STRING
                        ? "tiletune_same_text(row->shape.%s, shape.%s)"
                        : "row->shape.%s == shape.%s",
                    text_string(&member), text_string(&member));
    }
    add_template(header, lookup_end);
}

void write_header(const Results *results, Text *text) {
    Header header = {results, results->campaign.package->spec->name, .text = text};
    collect_members(&header);
    add_preamble(&header);
    add_structs(&header);
    add_devices_and_rows(&header);
    add_lookup(&header);
}
