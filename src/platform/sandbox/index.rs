//! Looks a file up in git's index, as gitformat-index(5) describes it.

use std::cmp::Ordering;

/// Times, device, inode, mode, owner and size.
const FACTS_BYTES: usize = 40;
/// SHA-1 and SHA-256. The index does not say which it has.
const ID_BYTES: [usize; 2] = [20, 32];
const ASSUME_UNCHANGED: u8 = 0x80;
const EXTENDED: u8 = 0x40;
const SKIP_WORKTREE: u8 = 0x40;

/// The seconds and nanoseconds at which the file was modified when git last took it in. `None` if
/// git does not track it, or was told not to look at it.
pub fn modified<'a>(index: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    ID_BYTES.into_iter().find_map(|id_bytes| find(index, name, id_bytes))
}

fn find<'a>(index: &'a [u8], name: &[u8], id_bytes: usize) -> Option<&'a [u8]> {
    let (&[.., version, a, b, c, d], mut rest) = index.split_first_chunk::<12>()?;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes([a, b, c, d]) {
        let start = rest.len();
        let facts = rest.split_off(..FACTS_BYTES + id_bytes)?;
        let flags = rest.split_off(..2)?[0];
        let more_flags = if flags & EXTENDED == 0 { 0 } else { rest.split_off(..2)?[0] };
        // Version 4 gives each name as a change to the end of the one before.
        let dropped = if version == 4 { number(&mut rest)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend_from_slice(rest.split_off(..memchr::memchr(0, rest)?)?);
        rest.split_off(..if version == 4 { 1 } else { 8 - (start - rest.len()) % 8 })?;
        let is_watched = flags & ASSUME_UNCHANGED == 0 && more_flags & SKIP_WORKTREE == 0;
        match path.as_slice().cmp(name) {
            Ordering::Less => {}
            Ordering::Equal => return is_watched.then_some(&facts[8..16]),
            Ordering::Greater => break,
        }
    }
    None
}

/// Seven bits a byte, where each byte that has another after it counts one more.
fn number(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_mul(0x80)? | usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}
