//! Where a path really leads, and by which links.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use crate::platform::true_spelling;

const MAX_LINKS: usize = 40;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    /// Absolute, valid UTF-8, and through no link.
    pub path: PathBuf,
    /// The links that were followed, each where it really is, with its target. Whoever can change one of them
    /// chooses where the path leads.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Place {
    /// For a path that is known to pass through no link.
    pub fn real(path: &Path) -> Self {
        Self { path: path.to_owned(), links: Vec::new() }
    }

    /// For a path that need not exist.
    pub fn find_or_real(path: &Path) -> Self {
        Self::find(path).unwrap_or_else(|_| Self::real(path))
    }

    pub fn find(path: &Path) -> io::Result<Self> {
        let mut place = Self::default();
        place.walk(&std::path::absolute(path)?)?;
        place.path = true_spelling(&place.path)?;
        let is_text = |path: &Path| path.to_str().is_some();
        if !is_text(&place.path) || !place.links.iter().all(|(link, target)| is_text(link) && is_text(target)) {
            return Err(io::Error::other("its path is not UTF-8"));
        }
        Ok(place)
    }

    fn walk(&mut self, path: &Path) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.path.pop()),
                Component::RootDir | Component::Prefix(_) => self.path.push(component),
                Component::Normal(name) => {
                    self.path.push(name);
                    match fs::read_link(&self.path) {
                        Err(not_a_link) if not_a_link.kind() == io::ErrorKind::InvalidInput => {}
                        Err(cause) => return Err(cause),
                        Ok(_) if self.links.len() == MAX_LINKS => return Err(rustix::io::Errno::LOOP.into()),
                        Ok(target) => {
                            self.path.pop();
                            self.links.push((true_spelling(&self.path)?.join(name), target.clone()));
                            self.walk(&target)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The places that `pattern` names beneath `folder`. Its last name may end in `*`.
    pub fn matching(folder: &Path, pattern: &str) -> Vec<Self> {
        let Some(prefix) = pattern.strip_suffix('*') else {
            return Self::find(&folder.join(pattern)).into_iter().collect();
        };
        let prefix = folder.join(prefix);
        let entries = prefix.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten();
        let matches =
            |path: &PathBuf| path.as_os_str().as_encoded_bytes().starts_with(prefix.as_os_str().as_encoded_bytes());
        entries.map(|entry| entry.path()).filter(matches).filter_map(|path| Self::find(&path).ok()).collect()
    }
}
