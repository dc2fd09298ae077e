//! The system calls that the deputy makes for a command, and what their arguments mean.

use libc::c_long;

use self::Argument::*;

#[derive(Clone, Copy)]
pub enum Argument {
    Number,
    /// The open folder at which the next name starts.
    Folder,
    /// An open file that the call changes.
    Descriptor,
    /// The name of a file that the call changes.
    File,
    /// The same, but a link is not followed.
    Link,
    /// The same, with the next `Flags` saying whether a link is followed.
    FileOrLink,
    /// A name that the call adds to a folder.
    New,
    /// A name that the call removes, replaces or gives a twin.
    Old,
    /// `Old`, unless the next `Flags` say to follow a link.
    Source,
    Flags,
    Text,
    /// This many bytes, or none at address zero.
    Bytes(usize),
    /// As many bytes as the next argument says.
    Value,
}

pub type Call = (c_long, &'static [Argument]);

const FCHMODAT2: c_long = 452;
const TWO_TIMES: Argument = Bytes(2 * size_of::<libc::timespec>());

/// Landlock has no rules for a file's permissions, owner, times and extended attributes.
pub const ATTRIBUTES: &[Call] = &[
    (libc::SYS_fchmod, &[Descriptor]),
    (libc::SYS_fchown, &[Descriptor]),
    (libc::SYS_fsetxattr, &[Descriptor, Text, Value]),
    (libc::SYS_fremovexattr, &[Descriptor, Text]),
    (libc::SYS_setxattr, &[File, Text, Value]),
    (libc::SYS_removexattr, &[File, Text]),
    (libc::SYS_lsetxattr, &[Link, Text, Value]),
    (libc::SYS_lremovexattr, &[Link, Text]),
    (libc::SYS_fchmodat, &[Folder, File]),
    (FCHMODAT2, &[Folder, FileOrLink, Number, Flags]),
    (libc::SYS_fchownat, &[Folder, FileOrLink, Number, Number, Flags]),
    (libc::SYS_utimensat, &[Folder, FileOrLink, TWO_TIMES, Flags]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, &[File]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, &[File]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, &[Link]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utime, &[File, Bytes(size_of::<libc::utimbuf>())]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utimes, &[File, TWO_TIMES]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_futimesat, &[Folder, File, TWO_TIMES]),
];

/// These could move a hidden file into sight, or destroy it.
pub const NAMES: &[Call] = &[
    (libc::SYS_truncate, &[File]),
    (libc::SYS_mkdirat, &[Folder, New]),
    (libc::SYS_mknodat, &[Folder, New]),
    (libc::SYS_symlinkat, &[Text, Folder, New]),
    (libc::SYS_linkat, &[Folder, Source, Folder, New, Flags]),
    (libc::SYS_unlinkat, &[Folder, Old]),
    (libc::SYS_renameat2, &[Folder, Old, Folder, Old]),
    #[cfg(target_arch = "aarch64")]
    (38, &[Folder, Old, Folder, Old]), // renameat
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, &[Folder, Old, Folder, Old]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, &[Old, Old]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, &[New]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, &[New]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, &[Text, New]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, &[Old, New]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, &[Old]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, &[Old]),
];

/// With these, the C library names and removes shared memory and semaphores in `/dev/shm`.
pub const FOR_SHARED_MEMORY: [c_long; 2] = cfg_select! {
    target_arch = "x86_64" => [libc::SYS_link, libc::SYS_unlink],
    _ => [libc::SYS_linkat, libc::SYS_unlinkat],
};

/// Each call that opens a file, and the argument with its flags.
pub const OPENS: &[(c_long, Option<u32>)] = &[
    (libc::SYS_openat, Some(2)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Some(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, None),
];

/// Other ways to do what the deputy does, or to give a file another path. Programs take them for
/// missing: `setxattrat`, `removexattrat`, `open_tree_attr`, `file_setattr` and the named ones.
pub const DETOURS: [c_long; 7] =
    [463, 466, 467, 469, libc::SYS_open_tree, libc::SYS_fsopen, libc::SYS_open_by_handle_at];

/// The call that does the same to a name whose links are followed, with its arguments.
pub fn by_name(call: c_long, arguments: [u64; 6]) -> (c_long, [u64; 6]) {
    let ([a, b, c, ..], here) = (arguments, libc::AT_FDCWD as u64);
    match call {
        libc::SYS_fchmod => (libc::SYS_fchmodat, [here, a, b, 0, 0, 0]),
        libc::SYS_fchown => (libc::SYS_fchownat, [here, a, b, c, 0, 0]),
        libc::SYS_fsetxattr | libc::SYS_lsetxattr => (libc::SYS_setxattr, arguments),
        libc::SYS_fremovexattr | libc::SYS_lremovexattr => (libc::SYS_removexattr, arguments),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (libc::SYS_chown, arguments),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => (libc::SYS_openat, [here, a, b, c, 0, 0]),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_creat => {
            let flags = libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC;
            (libc::SYS_openat, [here, a, flags as u64, b, 0, 0])
        }
        _ => (call, arguments),
    }
}
