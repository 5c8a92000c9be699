/* Takes a record elsewhere: to one file, or to an OpenTelemetry collector. */
#pragma once

#include "audit/read/reader.h"

/* Copies the record to `path`, which appears whole or not at all and is never overwritten. The copy of a
 * live session ends with CAUSE_SNAPSHOT. */
MUST_USE int export_database(struct reader *reader, const char *path, struct error *err);

struct otlp_options {
    char *url;           /* whole, with its path; NULL if none was given */
    const char *headers; /* as in OTEL_EXPORTER_OTLP_HEADERS: "name=value,..." with %XX escapes; or NULL */
    const char *certificate, *client_certificate, *client_key; /* PEM files, or NULL */
    bool gzip;
    int64_t timeout_ms; /* for one try; 0: no limit */
    int64_t retry_ms;   /* how long one request may be tried again */
    struct strv warnings;
};

/* Fills the options from the OTEL_EXPORTER_OTLP_* variables. `url` beats the endpoint variables and may be
 * NULL; without a path, it gets /v1/logs. Either way the caller ends *out with otlp_options_free(). */
MUST_USE int otlp_options_read(const char *url, struct otlp_options *out, struct error *err);
void otlp_options_free(struct otlp_options *options);

struct otlp_outcome {
    int64_t sent;     /* events in the requests that the collector took */
    int64_t rejected; /* of those, the ones that it said it dropped */
    bool unreadable;  /* the failure was the record's, not the collector's */
    char remark[256]; /* the collector's last message about a request that it took */
};

/* Sends each event as one log record, by OTLP/HTTP in JSON. `outcome` is filled after a failure too. */
MUST_USE int export_otlp(struct reader *reader, const struct otlp_options *options,
                         struct otlp_outcome *outcome, struct error *err);
