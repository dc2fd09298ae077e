//! Makes the calls for a command that Landlock cannot judge.
//!
//! A call with a name is never let through, as the command could change its arguments after the check.
//! The deputy copies them, judges the files that they lead to, and makes the call itself. Its thread
//! is under the plan's rules, so it can do nothing that those forbid.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread::{Builder, Scope};

use rustix::fs::{FileType, MemfdFlags, Mode, OFlags, fstat, memfd_create};
use rustix::io::Errno;

use super::calls::{self, Argument};
use super::lookup::{Name, Place, entry_in_proc, is_of_keeper};
use super::requests::Request;
use super::system_v::OwnObjects;
use super::veil::{Veil, Veiled};
use super::{checked, signals, sockets, terminals};
use crate::platform::sandbox::env_files::COVER;
use crate::platform::sandbox::plan::Plan;
use crate::platform::sandbox::policy::is_below;
use crate::platform::sandbox::wall::PROC_ENTRIES;

/// The most that Linux allows for an extended attribute.
const LONGEST_VALUE: usize = 64 << 10;

pub struct Deputy<'a> {
    pub plan: &'a Plan,
    pub veil: &'a Veil,
    pub objects: OwnObjects,
    pub helper: i32,
}

impl Deputy<'_> {
    pub fn serve<'scope>(&'scope self, request: Request<'scope>, scope: &'scope Scope<'scope, '_>) {
        let by_number =
            self.objects.serve(&request).or_else(|| signals::serve(&request, self.helper));
        let outcome = by_number.unwrap_or_else(|| self.perform(&request, false));
        if outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            let answer = move || self.perform(&request, true).map_err(|it| request.answer(Err(it)));
            let _ = Builder::new().spawn_scoped(scope, answer);
        } else if outcome.is_err() {
            request.answer(outcome);
        }
    }

    /// Answers a call that succeeds. One that might wait gives `WouldBlock`, unless it may.
    fn perform(&self, request: &Request, may_wait: bool) -> io::Result<()> {
        match calls::by_name(request.call, request.arguments) {
            (libc::SYS_openat, [folder, name, flags, mode, ..]) => {
                let name = self.name(request, folder as i32, name)?;
                let flags = OFlags::from_bits_retain(flags as u32);
                let file =
                    self.open(&name, flags, Mode::from_bits_truncate(mode as u32), may_wait)?;
                return request.answer_with(file, flags);
            }
            (libc::SYS_connect, _) if !may_wait => return Err(Errno::WOULDBLOCK.into()),
            (libc::SYS_connect, _) => sockets::connect_on_loopback(request)?,
            _ => self.change(request)?,
        }
        request.answer(Ok(()));
        Ok(())
    }

    fn name<'a>(&self, request: &'a Request, folder: i32, address: u64) -> io::Result<Name<'a>> {
        let mut text = request.text(address)?;
        // The real one is everybody's, and programs need one for their locks.
        if let Some(rest) = text.strip_prefix(b"/dev/shm/").filter(|rest| !rest.contains(&b'/'))
            && (calls::FOR_SHARED_MEMORY.contains(&request.call)
                || calls::OPENS.iter().any(|(call, _)| *call == request.call))
            && !self.may_write(Path::new(OsStr::from_bytes(&text)))
            && let Some((_, temp)) = self.plan.variables.iter().find(|it| it.0 == "TMPDIR")
        {
            text = [temp.as_bytes(), b"/", rest].concat();
        }
        Ok(Name { request, folder, text })
    }

    fn open(&self, name: &Name, flags: OFlags, mode: Mode, may_wait: bool) -> io::Result<OwnedFd> {
        let must_be_new = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let follows = !must_be_new && !flags.contains(OFlags::NOFOLLOW);
        let place = match flags.contains(OFlags::CREATE) {
            true => name.file_or_entry(follows)?,
            false => name.file(follows)?,
        };
        let path = place.path()?;
        let writes = flags.intersects(OFlags::ACCMODE | OFlags::TRUNC) || place.entry.is_some();
        match self.veil.over(&path) {
            Some(Veiled::Covered(_) | Veiled::Sealed) if writes => return Err(Errno::ROFS.into()),
            Some(Veiled::Covered(at)) => {
                return in_memory(at.map_or(COVER, |at| &self.plan.covers[at].1));
            }
            Some(Veiled::Hidden) => return Err(Errno::ACCESS.into()),
            _ if self.is_others_part_of_proc(&path) => return Err(Errno::ACCESS.into()),
            _ if terminals::is_callers(name.request, &path) == Some(false) => {
                return Err(Errno::ACCESS.into());
            }
            _ => {}
        }
        let (mut handle, mut flags) = (place.handle(), flags | OFlags::CLOEXEC | OFlags::NOCTTY);
        if place.entry.is_some() {
            adopt_umask(name.request)?;
            // Another process may create it first, even as a pipe.
            flags |= if may_wait { OFlags::NOFOLLOW } else { OFlags::EXCL };
        } else if !may_wait && FileType::from_raw_mode(fstat(&place.file)?.st_mode).is_fifo() {
            return Err(Errno::WOULDBLOCK.into());
        } else {
            flags -= OFlags::NOFOLLOW;
        }
        if path == Path::new("/dev/tty") {
            handle = terminals::controlling(name.request)
                .ok_or(Errno::NXIO)?
                .into_os_string()
                .into_vec();
        }
        name.request.check_pending()?;
        match rustix::fs::open(handle, flags, mode) {
            Err(Errno::EXIST) if !must_be_new => Err(Errno::WOULDBLOCK.into()),
            opened => Ok(opened?),
        }
    }

    fn is_others_part_of_proc(&self, path: &Path) -> bool {
        let Some(entry) = entry_in_proc(path) else { return false };
        // The kernel shows this link only for processes that are under the command's rules.
        let is_commands = || Path::new("/proc").join(entry).join("exe").read_link().is_ok();
        let is_needed = || PROC_ENTRIES.iter().any(|it| entry == *it);
        is_of_keeper(path) || self.plan.wall.is_some() && !is_needed() && !is_commands()
    }

    /// Makes a call of the tables, with each address replaced by that of a copy.
    fn change(&self, request: &Request) -> io::Result<()> {
        let mut known = calls::ATTRIBUTES.iter().chain(calls::NAMES);
        let (_, kinds) = known.find(|(call, _)| *call == request.call).ok_or(Errno::NOSYS)?;
        let mut arguments = request.arguments;
        let flags_at = kinds.iter().position(|kind| matches!(kind, Argument::Flags));
        let mut flags = flags_at.map_or(0, |at| arguments[at] as i32);
        let (mut folder, mut places, mut copies) = (libc::AT_FDCWD, Vec::new(), Vec::new());
        for (at, kind) in kinds.iter().enumerate() {
            let given = arguments[at];
            let mut copy = match *kind {
                Argument::Number | Argument::Flags => continue,
                Argument::Folder => {
                    folder = given as i32;
                    continue;
                }
                Argument::Bytes(_) if given == 0 => continue,
                Argument::Bytes(count) => request.bytes(given, count)?,
                Argument::Value if arguments[at + 1] > LONGEST_VALUE as u64 => {
                    return Err(Errno::TOOBIG.into());
                }
                Argument::Value => request.bytes(given, arguments[at + 1] as usize)?,
                Argument::Text => request.text(given)?,
                kind => {
                    let place = self.locate(request, kind, folder, given, &mut flags)?;
                    self.judge(request, &place, kind)?;
                    places.push_mut(place).handle()
                }
            };
            copy.push(0);
            arguments[at] = copies.push_mut(copy).as_ptr() as u64;
        }
        flags_at.into_iter().for_each(|at| arguments[at] = flags as u64);
        if kinds.iter().any(|kind| matches!(kind, Argument::New)) {
            adopt_umask(request)?;
        }
        request.check_pending()?;
        let (call, [a, b, c, d, e, _]) = calls::by_name(request.call, arguments);
        // SAFETY: these calls only read memory, and each address is that of a copy in `copies`.
        checked(unsafe { libc::syscall(call, a, b, c, d, e) }).map(drop)
    }

    /// Also changes the flags to those that reach the place through its handle.
    fn locate(
        &self,
        request: &Request,
        kind: Argument,
        folder: i32,
        given: u64,
        flags: &mut i32,
    ) -> io::Result<Place> {
        let opened = |folder| Name { request, folder, text: Vec::new() }.start().map(Place::from);
        let asked = *flags;
        match kind {
            Argument::Descriptor => return opened(given as i32),
            Argument::FileOrLink => *flags &= !libc::AT_SYMLINK_NOFOLLOW,
            Argument::Source if asked != 0 => *flags = libc::AT_SYMLINK_FOLLOW,
            _ => {}
        }
        // The calls that set times take no name to mean the descriptor.
        if given == 0 && folder != libc::AT_FDCWD {
            return opened(folder);
        }
        let name = self.name(request, folder, given)?;
        match kind {
            _ if name.text.is_empty() && asked & libc::AT_EMPTY_PATH != 0 => opened(folder),
            Argument::File => name.file(true),
            Argument::Link => name.file(false),
            Argument::FileOrLink => name.file(asked & libc::AT_SYMLINK_NOFOLLOW == 0),
            Argument::Source if asked != 0 => name.file(asked & libc::AT_SYMLINK_FOLLOW != 0),
            _ => name.entry(),
        }
    }

    fn judge(&self, request: &Request, place: &Place, kind: Argument) -> io::Result<()> {
        let path = place.path()?;
        let refusal = match (kind, self.veil.over(&path)) {
            (_, Some(Veiled::Hidden)) => Errno::ACCESS,
            (_, Some(Veiled::Sealed)) => Errno::ROFS,
            (Argument::Old | Argument::Source, Some(_)) => Errno::BUSY,
            // Landlock judges these.
            (Argument::New | Argument::Old | Argument::Source, _) => return Ok(()),
            (_, Some(Veiled::Covered(_))) => Errno::ROFS,
            // Pipes and files in memory have names too, but are in no folder.
            _ if !path.is_absolute() || self.may_write(&path) => return Ok(()),
            _ if terminals::is_callers(request, &path) == Some(true) => return Ok(()),
            _ if fstat(&place.file)?.st_nlink == 0 => return Ok(()),
            _ => Errno::ACCESS,
        };
        Err(refusal.into())
    }

    fn may_write(&self, file: &Path) -> bool {
        is_below(file, &self.plan.writable) && !is_below(file, &self.plan.hidden)
    }
}

fn adopt_umask(request: &Request) -> io::Result<()> {
    let mask = u32::from_str_radix(&request.status("Umask:")?, 8).map_err(io::Error::other)?;
    rustix::process::umask(Mode::from_bits_truncate(mask));
    Ok(())
}

fn in_memory(text: &str) -> io::Result<OwnedFd> {
    let file = File::from(memfd_create(c"cover", MemfdFlags::CLOEXEC)?);
    file.write_all_at(text.as_bytes(), 0)?;
    Ok(file.into())
}
