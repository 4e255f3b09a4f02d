//! A System V shared memory segment that lasts only as long as some process has it attached.

use std::{io, mem::MaybeUninit, ptr, slice};

use libc::{IPC_CREAT, IPC_PRIVATE, IPC_RMID, IPC_STAT, SHM_RDONLY, c_int, shmid_ds};

use super::result::checked;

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
        let mut buffer = MaybeUninit::uninit();
        self.status(&mut buffer)
            .is_ok_and(|status| status.shm_nattch > 1)
    }

    /// The bytes of the `shmid_ds` that the segment would have with this key, and without this process.
    pub fn status_as(&self, key: c_int, is_removed: bool) -> io::Result<Vec<u8>> {
        let mut buffer = MaybeUninit::uninit();
        let status = self.status(&mut buffer)?;
        status.shm_perm.__key = key;
        status.shm_nattch = status.shm_nattch.saturating_sub(1);
        if !is_removed {
            // This is `SHM_DEST`. It has no constant, since the width of a mode differs between processors.
            let removed_bit = 0o1000;
            status.shm_perm.mode &= !removed_bit;
        }
        let start = buffer.as_ptr().cast::<u8>();
        // SAFETY: `status` has initialised every byte of the buffer, and the buffer has not been moved since.
        Ok(unsafe { slice::from_raw_parts(start, size_of::<shmid_ds>()) }.to_vec())
    }

    /// Fills in the caller's buffer. On AArch64 the structure has padding, which a move would leave undefined.
    fn status<'a>(&self, buffer: &'a mut MaybeUninit<shmid_ds>) -> io::Result<&'a mut shmid_ds> {
        // SAFETY: the buffer has room for one `shmid_ds`.
        unsafe { buffer.as_mut_ptr().write_bytes(0, 1) };
        // SAFETY: IPC_STAT writes one `shmid_ds`.
        checked(unsafe { libc::shmctl(self.id, IPC_STAT, buffer.as_mut_ptr()) })?;
        // SAFETY: `shmid_ds` is all integers, and each has been written.
        Ok(unsafe { buffer.assume_init_mut() })
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: `shmat` gave this address, and nothing refers to the memory there.
        unsafe { libc::shmdt(ptr::without_provenance(self.address)) };
    }
}
