/* The last act of a session that ends in order. */
#pragma once

/* Notes which of the original paths are there now. A later removal leaves no ctime behind, and could not be
 * told from the session's own without this. A journal that cannot be sealed is still good. */
void journal_seal(int fd);
