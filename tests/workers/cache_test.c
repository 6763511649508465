#include "workers/common/cache.h"

#include <unistd.h>

#include "core/base/clock.h"
#include "tests/support/harness.h"

static Digest key(int number) {
    return hash_bytes(&number, sizeof number);
}

static void put(int number) {
    AUTO_TEXT Text binary = {0};
    text_append(&binary, "\n\0", 2);
    text_printf(&binary, "%*d", 100000, number);
    cache_put(key(number), &binary, parse(format("{`number`: %d}", number)));
}

static bool has(int number) {
    AUTO_TEXT Text binary = {0};
    json_auto_t *notes = cache_get(key(number), &binary);
    if (notes)
        assert_true(binary.length == 100002 && json_integer_at(notes, "number") == number);
    return notes;
}

TEST(the_entries_used_longest_ago_make_room) {
    set_variable("TILETUNE_CACHE_MB", "1");
    for (int number = 0; number < 30; number++) {
        put(number);
        assert_true(has(0));
        assert_true(json_array_size(keep_json(folder_list(sandbox("home/cache")))) <= 10);
        clock_sleep(0.011); // a tick of the file system's clock
    }
    assert_true(has(29) && !has(1));
}

TEST(a_damaged_entry_is_a_miss) {
    put(100);
    assert_true(has(100));
    Digest name = key(100);
    assert_int_equal(truncate(sandbox(format("home/cache/%s", name.hex)), 5000), 0);
    assert_false(has(100));
}

RUN_TESTS(T(the_entries_used_longest_ago_make_room), T(a_damaged_entry_is_a_miss))
