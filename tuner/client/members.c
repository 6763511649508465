#include "tuner/client/members.h"

#include "web/api_reading.h"

char *member_name(const char *model, const char *kernel) {
    return string_printf("%s/%s", model, kernel);
}

json_t *members_of(Client *client, const char *name, Error *error) {
    Error absent;
    json_auto_t *campaign = client_call_on(client, "GET", "campaigns", name, "", &absent);
    if (campaign)
        return json_array();
    if (absent.kind != ERROR_INPUT) {
        *error = absent;
        return NULL;
    }
    json_auto_t *all = api_read_list(client_get, client, API_ROOT "/campaigns", error);
    json_t *members = all ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *other = json_array_get(all, i);
        AUTO_FREE char *member = member_name(name, json_text_at(other, "kernel"));
        if (string_equal(member, json_text_at(other, "name")))
            json_array_append(members, json_object_get(other, "name"));
    }
    return members;
}

json_t *campaigns_named(Client *client, const char *name, Error *error) {
    json_t *names = members_of(client, name, error);
    if (names && !json_array_size(names))
        json_array_append_new(names, json_string_nocheck(name));
    return names;
}

bool names_are_members(const json_t *names, const char *name) {
    return json_array_size(names) &&
           !string_equal(json_string_value(json_array_get(names, 0)), name);
}

json_t *members_explain(Client *client, const char *name, Error *error) {
    Error ignored;
    json_t *members = error->kind == ERROR_INPUT ? members_of(client, name, &ignored) : NULL;
    AUTO_TEXT Text names = {0};
    text_add_strings(&names, members, ", ");
    if (names.length)
        error_set(error, ERROR_INPUT,
                  "\"%s\" is a model's campaign, and this needs that of one kernel: %s", name,
                  names.bytes);
    return members;
}

bool members_leave_name(Client *client, const char *name, Error *error) {
    json_auto_t *members = name ? members_of(client, name, error) : json_array();
    return members && (!json_array_size(members) ||
                       fail(error, ERROR_INPUT,
                            "\"%s\" is a model's campaign, which `tune --model` resumes; choose "
                            "another --name",
                            name));
}
