/* Turns another tool's policy into ours. */
#pragma once

#include "policy/util/yaml.h"

struct import {
    struct buf yaml;  /* the policy, with what was lost in comments at its top */
    struct strv lost; /* "FILE:LINE: what could not be carried over" */
};

/* Takes settings of sandbox-runtime or Claude Code, or a policy of OpenShell or agentsh, which may be one
 * document among several. Any other format is an error. Either way the caller ends *out with import_free().
 */
MUST_USE int policy_import(const struct yaml_file *file, struct import *out, struct error *err);
void import_free(struct import *import);

#define AUTO_IMPORT CLEANUP(import_free)
