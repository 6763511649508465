// Ranking in SQL by a campaign's objective.
#pragma once

// The cost of a measurement or a result. `key` is SQL for the objective's MetricInfo.key. The time
// has its own column, and other metrics are among the details.
#define SQL_COST(key) "(CASE " key " WHEN 'ms' THEN ms ELSE (details ->> (" key "))::float8 END)"
// The same, in a statement whose $1 has that key as its "objective".
#define OBJECTIVE_COST SQL_COST("(SELECT $1 ->> 'objective')")
