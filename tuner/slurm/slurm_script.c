// The batch script that each task of the array runs.
#include <math.h>
#include <string.h>

#include "tuner/slurm/slurm.h"

// A warning drains the worker and requeues the task. After SIGTERM, Slurm itself requeues a task
// that was pre-empted, and must not be asked to requeue one that was cancelled. The task is named
// in full, since the last task's own job id stands for the whole array.
static const char before_worker[] =
    "\n"
    "task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID\n"
    "worker= warned= ended=\n"
    "drain() { [ -z \"$worker\" ] || kill -TERM \"$worker\" 2>/dev/null; }\n"
    "trap 'warned=yes; drain' USR1\n"
    "trap 'ended=yes; drain' TERM\n";
static const char after_worker[] =
    " &\n"
    "worker=$!\n"
    "[ -z \"$warned$ended\" ] || drain\n"
    "until wait \"$worker\"; status=$?; ! kill -0 \"$worker\" 2>/dev/null; do :; done\n"
    "worker=\n"
    "[ -z \"$warned\" ] || [ -n \"$ended\" ] || exec scontrol requeue \"$task\"\n"
    "[ -z \"$ended\" ] || exit 0\n"
    "exit \"$status\"\n";

static bool is_plain(const char *word) {
    for (const char *next = word; *next; next++)
        if (!is_identifier_character(*next) && !strchr("-+=:,./@%", *next))
            return false;
    return *word;
}

// The shell and sbatch read double quotes alike, but for what is special within them.
static void add_word(Text *script, const char *word, const char *special) {
    const char *quote = is_plain(word) ? "" : "\"";
    text_add(script, quote);
    for (; *word; word++)
        text_printf(script, "%s%c", strchr(special, *word) ? "\\" : "", *word);
    text_add(script, quote);
}

static void add_shell_word(Text *script, const char *word) {
    add_word(script, word, "\"\\$`");
}

static void add_directive(Text *script, const char *start, const char *value) {
    if (!value)
        return;
    text_printf(script, "#SBATCH %s", start);
    add_word(script, value, "\"\\");
    text_add(script, "\n");
}

void slurm_write_script(const SlurmPool *pool, Text *script) {
    text_add(script, "#!/bin/sh\n");
    add_directive(script, "--job-name=tiletune-", pool->name);
    text_printf(script,
                "#SBATCH --array=1-%lld\n#SBATCH --nodes=1\n#SBATCH --requeue\n"
                "#SBATCH --signal=B:USR1@%.0f\n#SBATCH --open-mode=append\n",
                (long long)pool->count, ceil(pool->warning));
    add_directive(script, "--output=", pool->log);
    add_directive(script, "--partition=", pool->partition);
    add_directive(script, "--gres=", pool->gres);
    if (pool->cpus)
        text_printf(script, "#SBATCH --cpus-per-task=%lld\n", (long long)pool->cpus);
    if (pool->seconds)
        text_printf(script, "#SBATCH --time=%.0f\n", ceil(pool->seconds / 60));
    for (size_t i = 0; i < json_array_size(pool->extra); i++)
        add_directive(script, "", json_string_value(json_array_get(pool->extra, i)));

    text_add(script, before_worker);
    for (size_t i = 0; i < json_array_size(pool->worker); i++) {
        text_add(script, i ? " " : "");
        add_shell_word(script, json_string_value(json_array_get(pool->worker, i)));
    }
    if (pool->names_workers) {
        text_add(script, " --name ");
        add_shell_word(script, pool->name);
        text_add(script, "\"-$task\"");
    }
    text_add(script, after_worker);
}
