/* Checks a record against its SHA-256 chain. */
#pragma once

#include "audit/read/reader.h"

/* Returns 1 when the record is as it was written, 0 when it is not (*err then says what differs), and -1
 * when it cannot be read. `totals` are those of the state that was checked. Whoever can write the file can
 * also make a new chain: only a digest that was kept elsewhere rules that out. */
MUST_USE int record_verify(struct reader *reader, struct session_totals *totals, struct error *err);
