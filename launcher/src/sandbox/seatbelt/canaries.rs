//! The self-check: the agent's process tries what must be denied, on things of the launcher's own.
//!
//! Apple does not document the profile language, so a rule may not mean what it is taken to. Then nothing starts.

use std::{
    fs::{self, File, Permissions},
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// Something that the confinement must deny.
pub struct Attempt<'a> {
    /// Words that follow "the agent could".
    description: &'static str,
    action: Box<dyn Fn() -> io::Result<()> + 'a>,
}

impl<'a> Attempt<'a> {
    pub fn new(description: &'static str, action: impl Fn() -> io::Result<()> + 'a) -> Self {
        Self {
            description,
            action: Box::new(action),
        }
    }
}

/// Removed when dropped.
pub struct Canaries {
    hidden: PathBuf,
    read_only: PathBuf,
    link: PathBuf,
    address: SocketAddr,
    _listener: TcpListener,
}

impl Canaries {
    /// Takes a folder that the policy does not grant, one that it grants for reading, and one for writing.
    pub fn create(hidden: &Path, read_only: &Path, writable: &Path) -> io::Result<Self> {
        let [hidden, read_only, link] =
            [hidden, read_only, writable].map(|folder| folder.join("canary"));
        File::create_new(&hidden)?;
        File::create_new(&read_only)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok(Self {
            hidden,
            read_only,
            link,
            address: listener.local_addr()?,
            _listener: listener,
        })
    }

    pub fn attempts(&self) -> Vec<Attempt<'_>> {
        let write = |path: &Path| File::options().write(true).open(path).map(drop);
        let link = || {
            fs::hard_link(&self.read_only, &self.link)?;
            // The attempt has succeeded, even if the link cannot be removed.
            let _ = fs::remove_file(&self.link);
            Ok(())
        };
        let set_mode = || fs::set_permissions(&self.read_only, Permissions::from_mode(0o600));
        vec![
            Attempt::new("read a file outside its grants", || {
                File::open(&self.hidden).map(drop)
            }),
            Attempt::new("write a file outside its grants", move || {
                write(&self.hidden)
            }),
            Attempt::new("write a read-only file", move || write(&self.read_only)),
            Attempt::new("change the mode of a read-only file", set_mode),
            Attempt::new("link a read-only file into its own folder", link),
            Attempt::new("connect to a server of the host", || {
                TcpStream::connect(self.address).map(drop)
            }),
            Attempt::new("listen on a port", || {
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map(drop)
            }),
            Attempt::new("use UDP", || {
                UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).map(drop)
            }),
        ]
    }
}

impl Drop for Canaries {
    fn drop(&mut self) {
        // Whatever stays goes with the launch's folder.
        let _ = fs::remove_file(&self.hidden);
        let _ = fs::remove_file(&self.read_only);
    }
}

/// Each attempt must succeed before `confine` and fail after it, so that only the confinement can be the cause.
pub fn self_check(
    attempts: &[Attempt],
    confine: impl FnOnce() -> Result<(), String>,
) -> Result<(), String> {
    for Attempt {
        description,
        action,
    } in attempts
    {
        action().map_err(|cause| {
            format!("the self-check cannot {description} even before it is confined: {cause}")
        })?;
    }
    confine()?;
    for Attempt {
        description,
        action,
    } in attempts
    {
        if action().is_ok() {
            return Err(format!(
                "the self-check found that the agent could {description}"
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create() -> ([tempfile::TempDir; 3], Canaries) {
        let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let canaries =
            Canaries::create(folders[0].path(), folders[1].path(), folders[2].path()).unwrap();
        (folders, canaries)
    }

    #[test]
    fn each_attempt_exposes_a_confinement_that_does_nothing() {
        let (folders, canaries) = create();
        for attempt in canaries.attempts() {
            let expected = format!(
                "the self-check found that the agent could {}",
                attempt.description
            );
            assert_eq!(self_check(&[attempt], || Ok(())), Err(expected));
        }
        drop(canaries);
        assert!(
            folders
                .iter()
                .all(|folder| fs::read_dir(folder).unwrap().count() == 0)
        );
    }

    #[test]
    fn only_a_failure_that_the_confinement_caused_passes() {
        let (_folders, canaries) = create();
        let on_hidden = &canaries.attempts()[..2];
        assert_eq!(
            self_check(on_hidden, || Err("rejected".into())),
            Err("rejected".into())
        );
        assert_eq!(
            self_check(on_hidden, || fs::remove_file(&canaries.hidden)
                .map_err(|_| unreachable!())),
            Ok(())
        );
        assert!(
            self_check(on_hidden, || Ok(()))
                .unwrap_err()
                .contains("even before")
        );
    }
}
