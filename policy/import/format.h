/* Tells whose file a document is. */
#pragma once

#include "policy/import.h"

struct format {
    const char *name; /* "an OpenShell policy" */
    bool (*fits)(const struct yaml_value *document);
    /* NULL for a format that is only known by name. */
    int (*import)(const struct yaml_value *document, struct import *out, struct error *err);
};

/* NULL for an unknown format, and for a policy that uses keys which only agenttrace has. */
const struct format *format_detect(const struct yaml_value *document);

/* Whether agentsh would load the document: it has a version and a name, and no key that is only ours. */
bool format_is_agentsh(const struct yaml_value *document);

/* Whether the document has a section of agenttrace's or agentsh's rules. */
bool format_has_rules(const struct yaml_value *document);

/* The map that holds an OpenShell policy's keys, or NULL. */
const struct yaml_value *format_openshell_body(const struct yaml_value *document);
