#include "core/formats/python_scan.h"
#include "tests/support/harness.h"

// The modules alone, without the packages of the same names; a relative one starts with a dot.
static const char *modules_of(const char *source) {
    json_t *imports = keep_json(json_array()), *import;
    python_scan(source, imports);
    Text found = {0};
    size_t index;
    json_array_foreach (imports, index, import)
        if (!strstr(json_text_at(import, "path"), "__init__"))
            text_printf(&found, "%s%s ",
                        json_is_true(json_object_get(import, "relative")) ? "./" : "",
                        json_text_at(import, "path"));
    return found.bytes ? keep(found.bytes) : "";
}

TEST(every_form_of_import_is_found) {
    static const char *const cases[][2] = {
        {"import a", "a.py "},
        {"\xef\xbb\xbfimport a.b as c, d\r\nimport e", "a.py a/b.py d.py e.py "},
        {"def f():\n\tif x: import a; import b", "a.py b.py "},
        {"from a.b import c as d, e", "a.py a/b.py a/b/c.py a/b/e.py "},
        {"from a import (\n b, # why\n c as d,\n)", "a.py a/b.py a/c.py "},
        {"from a import b, \\\n c", "a.py a/b.py a/c.py "},
        {"from a import *", "a.py "},
        {"from . import a", "./a.py "},
        {"from ..a import b", "./../a.py ./../a/b.py "},
        {"import caf\xc3\xa9", "caf\xc3\xa9.py "},
        {"import \xff", ""},
        {"important = imports\nfromage = 1\nx = 'import a'\nfrom", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(modules_of(cases[i][0]), cases[i][1]);
}

RUN_TESTS(T(every_form_of_import_is_found))
