//! Passes open files from one process to another.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socketpair,
};

const ROOM: usize = rustix::cmsg_space!(ScmRights(4));

pub fn ends() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

pub fn send(end: &OwnedFd, files: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); ROOM];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(files));
    Ok(sendmsg(end, &[IoSlice::new(&[0])], &mut attached, SendFlags::NOSIGNAL).map(drop)?)
}

/// `None` once the other end has closed.
pub fn receive<const COUNT: usize>(end: &OwnedFd) -> Option<[OwnedFd; COUNT]> {
    let mut space = [MaybeUninit::uninit(); ROOM];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        recvmsg(end, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)
    })
    .ok()?;
    let Some(RecvAncillaryMessage::ScmRights(files)) = attached.drain().next() else { return None };
    files.collect::<Vec<_>>().try_into().ok()
}
