#include "tracer/syscall/ioctls.h"

#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/fscrypt.h>
#include <linux/fsverity.h>
#include <linux/msdos_fs.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

/* These are missing from the oldest supported kernel headers, or from all of them. */
#define USERFAULTFD_IOC_NEW _IO(0xaa, 0)
#define EXT4_IOC_SETVERSION _IOW('f', 4, long)
#define EXT4_IOC_MIGRATE _IO('f', 9)
#define F2FS_IOC_SET_PIN_FILE _IOW(0xf5, 13, uint32_t)
#define XFS_IOC_OPEN_BY_HANDLE _IOWR('X', 107, uint8_t[56])
#define XFS_IOC_ATTRMULTI_BY_HANDLE _IOW('X', 123, uint8_t[72])
#define BCH_IOCTL_SUBVOLUME_CREATE _IOW(0xbc, 16, uint8_t[32])
#define BCH_IOCTL_SUBVOLUME_DESTROY _IOW(0xbc, 17, uint8_t[32])

#define ATTRIBUTES(request)                                       \
    {                                                             \
#request, request, IOCTL_CHANGES_ATTRIBUTES, REFUSAL_NONE \
    }
#define OWNER(request)                                    \
    {                                                     \
#request, request, IOCTL_SETS_OWNER, REFUSAL_NONE \
    }
#define REFUSED(request, refusal)                 \
    {                                             \
#request, request, IOCTL_REFUSED, refusal \
    }

const struct ioctl_spec ioctl_specs[] = {
    ATTRIBUTES(FS_IOC_SETFLAGS),
    ATTRIBUTES(FS_IOC_FSSETXATTR),
    ATTRIBUTES(FS_IOC_SETVERSION),
    ATTRIBUTES(FS_IOC_ENABLE_VERITY),
    ATTRIBUTES(FS_IOC_SET_ENCRYPTION_POLICY),
    ATTRIBUTES(FAT_IOCTL_SET_ATTRIBUTES),
    ATTRIBUTES(EXT4_IOC_SETVERSION),
    ATTRIBUTES(EXT4_IOC_MIGRATE),
    ATTRIBUTES(F2FS_IOC_SET_PIN_FILE),
    ATTRIBUTES(BTRFS_IOC_SUBVOL_SETFLAGS),
    ATTRIBUTES(BTRFS_IOC_SET_RECEIVED_SUBVOL),

    OWNER(FIOSETOWN),
    OWNER(SIOCSPGRP),

    {"TCSETS", TCSETS, IOCTL_SETS_MODES, REFUSAL_NONE},
    {"TCSETSW", TCSETSW, IOCTL_SETS_MODES, REFUSAL_NONE},
    {"TCSETSF", TCSETSF, IOCTL_SETS_MODES, REFUSAL_NONE},

    REFUSED(TIOCSTI, REFUSAL_TERMINAL),
    REFUSED(TIOCLINUX, REFUSAL_TERMINAL),
    REFUSED(USERFAULTFD_IOC_NEW, REFUSAL_DEBUGGER),
    /* A snapshot gives every file of a subvolume a second name. The others make or remove a whole tree. */
    REFUSED(BTRFS_IOC_SNAP_CREATE, REFUSAL_KERNEL),
    REFUSED(BTRFS_IOC_SNAP_CREATE_V2, REFUSAL_KERNEL),
    REFUSED(BTRFS_IOC_SUBVOL_CREATE, REFUSAL_KERNEL),
    REFUSED(BTRFS_IOC_SUBVOL_CREATE_V2, REFUSAL_KERNEL),
    REFUSED(BTRFS_IOC_SNAP_DESTROY, REFUSAL_KERNEL),
    REFUSED(BTRFS_IOC_SNAP_DESTROY_V2, REFUSAL_KERNEL),
    REFUSED(BCH_IOCTL_SUBVOLUME_CREATE, REFUSAL_KERNEL),
    REFUSED(BCH_IOCTL_SUBVOLUME_DESTROY, REFUSAL_KERNEL),
    /* Like open_by_handle_at, these reach a file without its name. */
    REFUSED(XFS_IOC_OPEN_BY_HANDLE, REFUSAL_KERNEL),
    REFUSED(XFS_IOC_ATTRMULTI_BY_HANDLE, REFUSAL_KERNEL),
    {0},
};

const struct ioctl_spec *ioctl_find(uint32_t request)
{
    for (const struct ioctl_spec *each = ioctl_specs; each->name; each++)
        if (each->request == request)
            return each;
    return NULL;
}
