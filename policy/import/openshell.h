/* What the two halves of the OpenShell importer share. */
#pragma once

#include "policy/import/writer.h"

/* One entry of a network policy's `endpoints`. */
struct openshell_endpoint {
    const struct yaml_value *map;
    const char *name;
    struct strv hosts, ports;
    const struct strv *binaries;
};

/* http_rules, in the order in which they are tried. In OpenShell a denial beats an allowance of any endpoint,
 * and an allowance of any endpoint is enough. */
enum request_stage {
    STAGE_DENIED,
    STAGE_ALLOWED,
    STAGE_REST_DENIED,
    STAGE_AUDITED,
    STAGE_REST_AUDITED,
    STAGE_COUNT
};

/* Whether OpenShell looks at the endpoint's requests, and has something to refuse or flag. */
bool openshell_limits_requests(const struct yaml_value *endpoint);

/* Appends the endpoint's http_rules. *open becomes false if its limits cannot be kept. */
MUST_USE int openshell_convert_requests(const struct openshell_endpoint *endpoint,
                                        struct buf stages[STAGE_COUNT], bool *open, struct import *import,
                                        struct error *err);
