// For this folder: SQL that every statement which adds or removes measurements includes.
#pragma once

// Keeps the targets' counts in step with the measurements that the statement has "changed".
#define RECOUNT(sign)                                                                              \
    "counted AS ("                                                                                 \
    "    UPDATE targets SET trials = trials " sign " tried, failed = failed " sign " unsound,"     \
    "        last_trial = greatest(last_trial, last_searched),"                                    \
    "        last_measurement = greatest(last_measurement, last)"                                  \
    "    FROM (SELECT target_id, max(id) AS last,"                                                 \
    "              max(id) FILTER (WHERE stage = 'search') AS last_searched,"                      \
    "              count(*) FILTER (WHERE stage = 'search') AS tried,"                             \
    "              count(*) FILTER (WHERE stage = 'search' AND status <> 'ok') AS unsound"         \
    "          FROM changed GROUP BY target_id) AS counts"                                         \
    "    WHERE targets.id = counts.target_id)"
#define COUNTED_IN RECOUNT("+")
#define COUNTED_OUT RECOUNT("-")
