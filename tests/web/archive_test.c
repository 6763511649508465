#include "web/routes/archive.h"

#include "tests/support/saved_text.h"

TEST(tar_unpacks_long_and_accented_paths_and_empty_files) {
    const char *path = format("r\u00e9gl\u00e9/%s/%s.h", repeated("a", 200), repeated("b", 200));
    Files files = {0};
    text_add(files_add(&files, path), "content");
    files_add(&files, "empty");
    AUTO_TEXT Text archive = {0};
    archive_write(&files, &archive);
    files_free(&files);
    assert_memory_equal(archive.bytes + 4, "\0\0\0\0", 4); // gzip's time stamp
    Error error;
    assert_true(file_write(sandbox("archive"), archive.bytes, archive.length, &error));
    Run run = run_program("tar", "-xzf", sandbox("archive"), "-C", sandbox(""));
    assert_string_equal(expect_status(run, 0).err, "");
    assert_string_equal(read_file(sandbox(path)), "content");
    assert_string_equal(read_file(sandbox("empty")), "");
}

RUN_TESTS(T(tar_unpacks_long_and_accented_paths_and_empty_files))
