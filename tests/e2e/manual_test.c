// The manual's links lead somewhere.
#include <ctype.h>
#include <glob.h>
#include <unistd.h>

#include "tests/support/harness.h"

// As GitHub makes one of a heading.
static const char *anchor_of(const char *heading) {
    Text anchor = {0};
    for (heading += strspn(heading, "# "); *heading && *heading != '\n'; heading++)
        if (isalnum((unsigned char)*heading) || strchr(" -_", *heading))
            text_printf(&anchor, "%c", *heading == ' ' ? '-' : tolower((unsigned char)*heading));
    return keep(text_take(&anchor));
}

static bool has_anchor(const char *page, const char *anchor) {
    for (const char *line = format("\n%s", page); (line = strstr(line, "\n#")); line++)
        if (string_equal(anchor_of(line + 1), anchor))
            return true;
    return false;
}

static size_t check_links(const char *path) {
    size_t count = 0;
    for (const char *link = read_file(path); (link = strstr(link, "](")); count++) {
        link += 2;
        int length = (int)strcspn(link, "#)");
        if (string_starts_with(link, "http") || memchr(link, ' ', (size_t)length)) // or it is code
            continue;
        const char *target =
            length ? format("%s/%.*s", keep(path_folder(path)), length, link) : path;
        const char *anchor = format("%.*s", (int)strcspn(link + length, ")"), link + length);
        expect(access(target, F_OK) == 0 && (!*anchor || has_anchor(read_file(target), anchor + 1)),
               "%s links to %s%s", path, target, anchor);
    }
    return count;
}

TEST(every_link_has_its_page_and_heading_and_the_readme_lists_every_page) {
    glob_t pages;
    assert_int_equal(glob("{README.md,docs/*.md,*/*/README.md}", GLOB_BRACE, NULL, &pages), 0);
    size_t links = 0;
    for (char **page = pages.gl_pathv; *page; page++) {
        links += string_starts_with(*page, "build") ? 0 : check_links(*page);
        if (string_starts_with(*page, "docs/"))
            expect_text(read_file("README.md"), format("](%s)", *page));
    }
    globfree(&pages);
    assert_true(links > 100);
}

RUN_TESTS(T(every_link_has_its_page_and_heading_and_the_readme_lists_every_page))
