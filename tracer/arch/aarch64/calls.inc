/* The rows that aarch64 adds to tracer/syscall/table.c. */

CALL(renameat), CALL_MOVE, OP_RENAME, AT(0, 1), TO(2, 3)},
