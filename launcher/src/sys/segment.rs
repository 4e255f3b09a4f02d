//! A System V shared memory segment that lasts only as long as some process has it attached.

use std::{io, mem, ptr, slice};

use libc::{IPC_CREAT, IPC_PRIVATE, IPC_RMID, IPC_STAT, SHM_RDONLY, c_int, shmid_ds};

use super::result::checked;

/// The bit of a segment's mode that says that it has been removed.
const SHM_DEST: u16 = 0o1000;

pub struct Segment {
    id: c_int,
    /// Where this process has it attached. Nothing here reads it.
    address: usize,
}

impl Segment {
    pub fn create(size: u64) -> io::Result<Self> {
        let size = usize::try_from(size).map_err(io::Error::other)?;
        // SAFETY: this call takes no pointer.
        let id = checked(unsafe { libc::shmget(IPC_PRIVATE, size, IPC_CREAT | 0o700) })?;
        // SAFETY: with a null address, the kernel picks a range that is not in use.
        let attached = checked(unsafe { libc::shmat(id, ptr::null(), SHM_RDONLY) } as i64);
        // SAFETY: IPC_RMID reads no buffer.
        checked(unsafe { libc::shmctl(id, IPC_RMID, ptr::null_mut()) })?;
        let address = usize::try_from(attached?).map_err(io::Error::other)?;
        Ok(Self { id, address })
    }

    pub fn id(&self) -> c_int {
        self.id
    }

    pub fn is_attached_elsewhere(&self) -> bool {
        self.status().is_ok_and(|status| status.shm_nattch > 1)
    }

    /// The bytes of the `shmid_ds` that the segment would have with this key, and without this process.
    pub fn status_as(&self, key: c_int, is_removed: bool) -> io::Result<Vec<u8>> {
        let mut status = self.status()?;
        status.shm_perm.__key = key;
        status.shm_nattch = status.shm_nattch.saturating_sub(1);
        if !is_removed {
            status.shm_perm.mode &= !SHM_DEST;
        }
        let start = ptr::from_ref(&status).cast::<u8>();
        // SAFETY: `shmid_ds` is all integers, and names its padding as fields, so every byte is initialised.
        Ok(unsafe { slice::from_raw_parts(start, size_of::<shmid_ds>()) }.to_vec())
    }

    fn status(&self) -> io::Result<shmid_ds> {
        // SAFETY: `shmid_ds` is all integers.
        let mut status: shmid_ds = unsafe { mem::zeroed() };
        // SAFETY: IPC_STAT writes one `shmid_ds`.
        checked(unsafe { libc::shmctl(self.id, IPC_STAT, &mut status) })?;
        Ok(status)
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: `shmat` gave this address, and nothing refers to the memory there.
        unsafe { libc::shmdt(ptr::without_provenance(self.address)) };
    }
}
