#include "tuner/client/kernel_campaigns.h"

#include "web/api_reading.h"

char *kernel_campaign_name(const char *set, const char *kernel) {
    return string_printf("%s/%s", set, kernel);
}

json_t *kernel_campaigns_of(Client *client, const char *name, Error *error) {
    Error absent;
    json_auto_t *campaign = client_call_on(client, "GET", "campaigns", name, "", &absent);
    if (campaign)
        return json_array();
    if (absent.kind != ERROR_INPUT) {
        *error = absent;
        return NULL;
    }
    json_auto_t *all = api_read_list(client_get, client, API_ROOT "/campaigns", error);
    json_t *kernel_campaigns = all ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *other = json_array_get(all, i);
        AUTO_FREE char *kernel_campaign = kernel_campaign_name(name, json_text_at(other, "kernel"));
        if (string_equal(kernel_campaign, json_text_at(other, "name")))
            json_array_append(kernel_campaigns, json_object_get(other, "name"));
    }
    return kernel_campaigns;
}

json_t *campaigns_named(Client *client, const char *name, Error *error) {
    json_t *names = kernel_campaigns_of(client, name, error);
    if (names && !json_array_size(names))
        json_array_append_new(names, json_string_nocheck(name));
    return names;
}

bool names_are_kernel_campaigns(const json_t *names, const char *name) {
    return json_array_size(names) &&
           !string_equal(json_string_value(json_array_get(names, 0)), name);
}

json_t *kernel_campaigns_explain(Client *client, const char *name, Error *error) {
    Error ignored;
    json_t *kernel_campaigns =
        error->kind == ERROR_INPUT ? kernel_campaigns_of(client, name, &ignored) : NULL;
    AUTO_TEXT Text names = {0};
    text_add_strings(&names, kernel_campaigns, ", ");
    if (names.length)
        error_set(error, ERROR_INPUT,
                  "\"%s\" is a set of campaigns, and this needs that of one kernel: %s", name,
                  names.bytes);
    return kernel_campaigns;
}

bool kernel_campaigns_leave_name(Client *client, const char *name, Error *error) {
    json_auto_t *kernel_campaigns = name ? kernel_campaigns_of(client, name, error) : json_array();
    return kernel_campaigns &&
           (!json_array_size(kernel_campaigns) ||
            fail(error, ERROR_INPUT,
                 "\"%s\" is a set of campaigns, which its folder or --model resumes; choose "
                 "another --name",
                 name));
}
