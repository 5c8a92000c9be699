#include "audit/export/export.h"

#include "audit/read/reader_private.h"
#include "audit/record/database.h"
#include "audit/record/journal.h"
#include "audit/record/recorder.h"
#include "policy/util/alloc.h"

#include <fcntl.h>
#include <sys/stat.h>

static int fill(struct reader *reader, const char *path, struct error *err)
{
    AUTO_DATABASE sqlite3 *copy = NULL;
    if (sql_open(path, SQLITE_OPEN_READWRITE, NULL, &copy, err) < 0 || sql_copy(reader->db, copy, err) < 0)
        return -1;
    if (reader->session.live &&
        database_add_end(copy, CAUSE_SNAPSHOT, "the session was still running", err) < 0)
        return -1;
    return journal_settle(copy, err);
}

static int publish(const char *draft, const char *path, struct error *err)
{
    /* Some file systems have only one of the two ways to name a file without replacing another. */
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
        (errno == EINVAL && link(draft, path) == 0))
        return 0;
    return error_set(err, errno, "cannot give it its name");
}

int export_database(struct reader *reader, const char *path, struct error *err)
{
    /* A journal left by an earlier database of this name would be applied to the copy. */
    AUTO_STRV struct strv names = {0};
    record_files(path, &names);
    struct stat existing;
    for (size_t i = 0; i < names.count; i++)
        if (lstat(names.items[i], &existing) == 0)
            return error_set(err, 0, "%s exists, and export never overwrites a file", names.items[i]);
    AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_set(err, errno, "cannot write %s", path);
    close(fd);

    int status = fill(reader, draft, err) < 0 ? -1 : publish(draft, path, err);
    AUTO_STRV struct strv leftovers = {0};
    record_files(draft, &leftovers);
    for (size_t i = 0; i < leftovers.count; i++)
        unlink(leftovers.items[i]);
    return status < 0 ? error_prefix(err, "cannot write %s", path) : 0;
}
