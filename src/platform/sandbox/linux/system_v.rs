//! Keeps a command to the System V memory, queues and semaphores that it has made. Landlock has no
//! rules for them, and through them it could read the user's screen or write in a database's memory.

use std::io;
use std::ptr::null_mut;
use std::sync::Mutex;

use libc::{IPC_CREAT, IPC_EXCL, IPC_RMID, c_long};
use rustix::io::Errno;

use super::checked;
use super::requests::Request;
use crate::platform::lock;

/// The call that gives an object's id, its argument with the flags, and the calls that take the id.
pub const KINDS: [(c_long, usize, &[c_long]); 3] = [
    (libc::SYS_shmget, 2, &[libc::SYS_shmat, libc::SYS_shmctl]),
    (libc::SYS_msgget, 1, &[libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl]),
    (libc::SYS_semget, 2, &[libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl]),
];

/// Each with the call that made it.
#[derive(Default)]
pub struct OwnObjects(Mutex<Vec<(c_long, i32)>>);

impl OwnObjects {
    /// `None` if the call is of another kind.
    pub fn serve(&self, request: &Request) -> Option<io::Result<()>> {
        let (getter, flags_at, _) =
            KINDS.into_iter().find(|it| it.0 == request.call || it.2.contains(&request.call))?;
        if request.call == getter {
            return Some(self.get(request, flags_at).map(|id| request.answer_number(id)));
        }
        // The id is in a register, so the command cannot change it after this check.
        let is_own = lock(&self.0).contains(&(getter, request.arguments[0] as i32));
        Some(is_own.then(|| request.let_through()).ok_or(Errno::ACCESS.into()))
    }

    /// No later command could use them, and they would stay until the machine restarts.
    pub fn remove(&self) {
        for (getter, id) in lock(&self.0).drain(..) {
            // SAFETY: with this command, the calls read no memory.
            unsafe {
                match getter {
                    libc::SYS_shmget => libc::shmctl(id, IPC_RMID, null_mut()),
                    libc::SYS_msgget => libc::msgctl(id, IPC_RMID, null_mut()),
                    _ => libc::semctl(id, 0, IPC_RMID),
                }
            };
        }
    }

    fn get(&self, request: &Request, flags_at: usize) -> io::Result<i64> {
        let call = |added: i32| {
            let mut arguments = request.arguments;
            arguments[flags_at] |= added as u64;
            // SAFETY: these calls take only numbers.
            checked(unsafe {
                libc::syscall(request.call, arguments[0], arguments[1], arguments[2])
            })
        };
        let may_create = request.arguments[0] as libc::key_t == libc::IPC_PRIVATE
            || request.arguments[flags_at] as i32 & IPC_CREAT != 0;
        match may_create.then(|| call(IPC_EXCL)) {
            Some(Ok(id)) => Ok(lock(&self.0).push_mut((request.call, id as i32)).1.into()),
            _ => call(0),
        }
    }
}
