#include "core/package/package.h"
#include "tests/support/harness.h"

static Package *load(const char *folder) {
    Error error;
    Package *package = package_load(format("%s/kernel.json", folder), &error);
    expect(package, "%s", error.message);
    return package;
}

static const char *kernel_with_includes(void) {
    const char *folder = variant_of("examples/saxpy", "{`include_dirs`: [`../common`]}");
    write_file(format("%s/saxpy.c", folder),
               "#include <stdio.h>\n # include \"sub/near.h\"\n#include <far.h>\n"
               "// #include \"unused.h\" IN_COMMENT\nchar *s = \"IN_STRING\"; int n = 1'0 + TILE;");
    write_file(format("%s/sub/near.h", folder),
               "#include \"../sub/near.h\"\n/* caf\xe9 */ IN_HEADER");
    write_file(format("%s/unused.h", folder), "");
    write_file("common/far.h", "far");
    return folder;
}

TEST(includes_are_followed_and_travel_whole) {
    Package *original = load(kernel_with_includes());
    Error error;
    Package *copy = package_from_json(keep_json(package_to_json(original)), &error);
    assert_int_equal(json_object_size(copy->files), 4);
    const char *folder = keep(package_unpacked_folder(copy, sandbox("unpacked")));
    assert_true(package_unpack(copy, folder, &error));
    expect_text(read_file(format("%s/sub/near.h", folder)), "caf\xe9");
    assert_string_equal(read_file(sandbox("unpacked/common/far.h")), "far");
    json_t *identifiers = keep_json(package_identifiers(copy));
    assert_true(json_object_get(identifiers, "TILE") && json_object_get(identifiers, "IN_HEADER"));
    assert_false(json_object_get(identifiers, "IN_COMMENT") ||
                 json_object_get(identifiers, "IN_STRING"));
    package_free(original);
    package_free(copy);
}

TEST(a_change_is_named_but_a_move_or_a_budget_is_none) {
    const char *folder = kernel_with_includes();
    Package *before = load(folder), *moved = load(kernel_with_includes());
    json_object_set_new(moved->spec->document, "max_error", json_real(0.5));
    assert_null(package_describe_change(before, moved));
    write_file("common/far.h", "changed");
    Package *after = load(folder);
    assert_string_equal(keep(package_describe_change(before, after)),
                        "source file \"../common/far.h\" has changed");
    Digest digests[] = {package_digest(before), package_digest(moved), package_digest(after)};
    assert_string_equal(digests[0].hex, digests[1].hex);
    assert_string_not_equal(digests[0].hex, digests[2].hex);
    package_free(before);
    package_free(moved);
    package_free(after);
}

TEST(a_stored_package_keeps_a_folder_that_is_not_utf8) {
    Package *original = load("examples/saxpy");
    json_t *stored = keep_json(package_to_json(original));
    json_object_set_new(stored, "folder", json_string("L2NhZuk="));
    Error error;
    Package *copy = package_from_json(stored, &error);
    assert_string_equal(copy->folder, "/caf\xe9");
    assert_true(json_equal(keep_json(package_to_json(copy)), stored));
    package_free(original);
    package_free(copy);
}

RUN_TESTS(T(a_stored_package_keeps_a_folder_that_is_not_utf8),
          T(includes_are_followed_and_travel_whole),
          T(a_change_is_named_but_a_move_or_a_budget_is_none))
