#include "core/space/shortlist.h"

#include "core/base/json_set.h"

json_t *shortlist_for(const Spec *spec, const json_t *shape, const Device *device) {
    if (!spec->shortlist_count)
        return json_array();
    Space space = space_make(spec, shape, device);
    AUTO_JSON_SET JsonSet valid = {0};
    for (size_t i = 0; i < spec->shortlist_count; i++) {
        const Shortlisted *entry = &spec->shortlist[i];
        Point point = space_settle(&space, entry->point);
        const Formula *broken;
        bool applies = true;
        Error ignored;
        if ((!entry->when.tree ||
             formula_truth(&entry->when, &space.variables, &applies, &ignored)) &&
            applies && space_test(&space, point, &broken, &ignored) && !broken)
            json_set_add(&valid, space_config(spec, point));
    }
    return valid.items ? json_incref(valid.items) : json_array();
}
