#include "tuner/init/layout.h"

#include "tuner/init/syntax.h"

static void read_attributes(Unit *unit, const Token *from, const Token *to, StructLayout *layout) {
    layout->is_irregular |= tokens_hold(from, to, ": union packed __packed__");
    for (const Token *token = from; token < to; token++) {
        if (!token_is(token, "alignas _Alignas __align__ aligned __aligned__"))
            continue;
        const Token *value = token + 1;
        int64_t alignment;
        if (syntax_constant(unit, syntax_read(unit, &value), &alignment) && alignment > 0)
            layout->alignment = (size_t)alignment;
        else
            layout->is_irregular = true;
    }
}

StructLayout struct_layout(Unit *unit, const CStruct *record) {
    StructLayout layout = {.is_irregular = record->is_irregular};
    read_attributes(unit, record->from, record->body, &layout);
    read_attributes(unit, token_next(record->body), record->to, &layout);
    return layout;
}
