// What the program says about itself: help, the manual page and completion.
#include "tuner/help/help.h"

#include "core/base/version.h"
#include "tests/support/harness.h"
#include "tests/support/needs.h"

static void for_each_command(void check(const Subcommand *, const char *), const char *text) {
    for (const CommandGroup *group = command_groups; group->title; group++)
        for (const Subcommand *const *command = group->commands; *command; command++)
            check(*command, text);
}

static void check_help(const Subcommand *command, const char *overview) {
    expect_text(overview, format("\n  %s ", command->name));
    expect_text(succeed(command->name, "--help").out,
                format("Example:\n  tiletune %s ", command->name));
    expect_text(read_file("docs/commands.md"), format("`%s", command->name));
    AUTO_FREE const char **words = json_names(keep_json(
        json_split(format("%.*s", (int)strcspn(command->example, ">"), command->example), " ")));
    Arguments arguments;
    Error error;
    bool parsed =
        arguments_parse(command, (char *const *)words + (*words && !**words), &arguments, &error);
    arguments_free(&arguments);
    expect(parsed, "%s: %s", command->name, error.message);
    for (const Option *option = command->options; option->name; option++)
        for (const char *const *choice = option->choices; choice && *choice; choice++)
            if (!strstr(option->help, "as for"))
                expect_text(option->help, *choice);
}

TEST(every_command_has_help_with_an_example_that_it_accepts) {
    for_each_command(check_help, succeed("--help").out);
    assert_string_equal(succeed("--version").out, "tiletune " TILETUNE_VERSION "\n");
}

static void check_page(const Subcommand *command, const char *page) {
    expect_text(page, format("$ tiletune %s ", command->name));
    for (const Option *option = command->options; option->name; option++)
        expect_text(page, keep(option_synopsis(option)));
}

TEST(the_manual_page_is_sound_and_has_every_option) {
    need_program("mandoc");
    const char *page = write_file("tiletune.1", succeed("internal", "manual").out);
    expect_status(run_program("mandoc", "-Tlint", "-Werror", page), 0);
    Run shown = run_program("sh", "-c", "mandoc -Tascii -Owidth=200 \"$0\" | sed 's/.\b//g'", page);
    for_each_command(check_page, shown.out);
}

// `words` are as bash would split the line.
static void expect_bash(const char *words, const char *candidates) {
    const char *script = format(
        ". packaging/completion/tiletune.bash; COMP_WORDS=(tiletune %s);"
        " COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tiletune \"$0\"; printf %%s \"${COMPREPLY[*]}\"",
        words);
    assert_string_equal(run_program("bash", "-c", script, tiletune_program()).out, candidates);
}

TEST(bash_completes_commands_options_values_kernels_and_files) {
    expect_bash("rel", "release releases");
    expect_bash("help ba", "backup");
    expect_bash("tune --str", "--strategy");
    expect_bash("tune --strategy ex", "exhaustive");
    expect_bash("tune --timing = warm-", "warm-graph");
    expect_bash("results x --format =", "table json csv t4 cache");
    expect_bash("tune --name x atten", "attention attention_backward attention_cpu");
    expect_bash("tune --shape n = 1 examples/sax", "examples/saxpy");
    expect_bash("tune --trials READ", "");
    expect_bash("export -o READ", "README.md");
    expect_bash("grant w", "write worker");
    expect_bash("nonsense ''", "");
}

static void expect_zsh(const char *typed, const char *completed) {
    Run run = run_program("timeout", "60", "zsh", "-f", "tests/fixtures/press_tab.zsh",
                          format("tiletune %s", typed));
    assert_string_equal(expect_status(run, 0).out, format("tiletune %s", completed));
}

TEST(zsh_completes_them_too) {
    need_program("zsh");
    set_variable("PATH", format("%s:%s", keep(path_folder(tiletune_program())), getenv("PATH")));
    expect_zsh("bac", "backup ");
    expect_zsh("tune --str", "tune --strategy ");
    expect_zsh("tune --strategy=ex", "tune --strategy=exhaustive ");
    expect_zsh("tune rms", "tune rmsnorm ");
    expect_zsh("init examples/saxpy/sax", "init examples/saxpy/saxpy.c ");
}

RUN_TESTS(T(every_command_has_help_with_an_example_that_it_accepts),
          T(the_manual_page_is_sound_and_has_every_option),
          T(bash_completes_commands_options_values_kernels_and_files), T(zsh_completes_them_too))
