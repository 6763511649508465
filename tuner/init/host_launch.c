#include "tuner/init/host_launch.h"

static bool ends_geometry(const Token *token) {
    return token_is(token, ">") && token_is(token + 1, ">") && token_is(token + 2, ">") &&
           token_is(token + 3, "(");
}

// Some editors format "<<<" as "<< <".
static const Token *start_of_geometry(const Token *token) {
    return token_is(token, "<<<")                              ? token
           : token_is(token, "<<") && token_is(token + 1, "<") ? token + 1
                                                               : NULL;
}

// The name may be that of a kernel in another namespace.
static bool names_kernel(const Token *name, const Global *kernel) {
    return string_equal(name->text, kernel->name->text) &&
           (!token_is(name - 1, "::") || name[-2].kind != TOKEN_WORD ||
            strstr(kernel->qualified, name[-2].text));
}

static void read_geometry(HostLaunch *launch, const Token *opening, const Token *closing) {
    for (size_t i = 0; i < 3; i++) {
        const Token *to, *from = token_item(opening, i, &to);
        from = from && from < closing ? from : NULL;
        to = to < closing ? to : closing;
        for (size_t axis = 0; i < 2 && axis < 3; axis++)
            (i ? launch->block : launch->grid)[axis] =
                host_axis(&launch->code, launch->frame, from, to, axis);
        if (i == 2)
            launch->shared = from ? host_integer(&launch->code, launch->frame, from, to)
                                  : syntax_integer(launch->code.unit, 0);
    }
}

// As in `if (size == 16) kernel<16>` and `switch (size) { case 16: kernel<16>`.
static void read_selector(HostLaunch *launch) {
    const Token *body = launch->frame ? launch->frame->function->body : launch->name;
    const Token *label = NULL;
    for (const Token *token = launch->name; token > body && !launch->selector; token--) {
        label = !label && token_is(token, "case") ? token + 1 : label;
        const Token *branch = token_is(token, "if switch") ? token_next(token + 1) : NULL;
        if (!branch || (branch != launch->name && token_next(branch) < launch->name))
            continue;
        if (token_is(token, "if") ? token[1].span == 4 && token_is(token + 3, "==")
                                  : token[1].span == 2 && label) {
            launch->selector = token + 2;
            launch->selected = token_is(token, "if") ? token + 4 : label;
        }
    }
}

HostLaunch host_launch_read(Unit *unit, const Global *kernel) {
    HostLaunch launch = {.code.unit = unit};
    for (const Token *name = unit->tokens; name->kind != TOKEN_END; name++) {
        if (!name->is_dead || !names_kernel(name, kernel))
            continue;
        const Token *after = token_after_angles(name + 1);
        const Token *opening = start_of_geometry(after ? after : name + 1), *closing = opening;
        while (closing && closing->kind != TOKEN_END && !token_is(closing, "; ) }") &&
               !ends_geometry(closing))
            closing = token_next(closing);
        if (!closing || !ends_geometry(closing))
            continue;
        launch.frame = host_frame(&launch.code, name);
        launch.name = name;
        launch.template_arguments = after ? name + 1 : NULL;
        launch.arguments = closing + 3;
        Token *list = unit->tokens + (opening - unit->tokens);
        list->text = "<<<"; // so that it is not read as a template's list
        read_selector(&launch);
        read_geometry(&launch, opening, closing);
        break;
    }
    return launch;
}

const Syntax *host_launch_integer(HostLaunch *launch, const Token *list, size_t index) {
    const Token *to = NULL, *from = list ? token_item(list, index, &to) : NULL;
    if (from && list == launch->template_arguments && launch->selector && from + 1 == to &&
        from->kind == TOKEN_NUMBER && string_equal(from->text, launch->selected->text))
        to = (from = launch->selector) + 1;
    return host_integer(&launch->code, launch->frame, from, to);
}

HostBuffer host_launch_buffer(HostLaunch *launch, size_t index) {
    const Token *to = NULL;
    const Token *from = launch->arguments ? token_item(launch->arguments, index, &to) : NULL;
    return host_buffer(&launch->code, launch->frame, from, to);
}

void each_input(Unit *unit, const Syntax *syntax, void (*visit)(Input *, void *), void *context) {
    if (!syntax || !unit_enter(unit))
        return;
    if (syntax->input)
        visit(syntax->input, context);
    for (size_t i = 0; i < COUNT_OF(syntax->parts); i++)
        each_input(unit, syntax->parts[i], visit, context);
    unit_leave(unit);
}

static void cross_out(Input *input, void *context) {
    const Input **wanted = context;
    *wanted = *wanted == input ? NULL : *wanted;
}

bool depends_on(Unit *unit, const Syntax *syntax, const Input *input) {
    each_input(unit, syntax, cross_out, (void *)&input);
    return !input;
}
