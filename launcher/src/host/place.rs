//! Where a path really leads, and by which links.

use std::{
    cell::LazyCell,
    fs, io,
    path::{Component, Path, PathBuf},
};

use super::os::paths::true_spelling;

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
        Self {
            path: path.to_owned(),
            links: Vec::new(),
        }
    }

    /// For a path that need not exist.
    pub fn find_or_real(path: &Path) -> Self {
        Self::find(path).unwrap_or_else(|_| Self::real(path))
    }

    pub fn find(path: &Path) -> io::Result<Self> {
        Self::default().join(&std::path::absolute(path)?)
    }

    /// Where `path` leads from here.
    pub fn join(&self, path: &Path) -> io::Result<Self> {
        let mut place = self.clone();
        place.walk(path)?;
        place.path = true_spelling(&place.path)?;
        let is_text = |path: &Path| path.to_str().is_some();
        if !is_text(&place.path)
            || !place
                .links
                .iter()
                .all(|(link, target)| is_text(link) && is_text(target))
        {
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
                        Ok(_) if self.links.len() == MAX_LINKS => {
                            return Err(rustix::io::Errno::LOOP.into());
                        }
                        Ok(target) => {
                            self.path.pop();
                            self.links
                                .push((true_spelling(&self.path)?.join(name), target.clone()));
                            self.walk(&target)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The places that `patterns` name from here. A last name may end in `*`.
    pub fn matching(&self, patterns: &[&str]) -> Vec<Self> {
        let patterns: Vec<_> = patterns
            .iter()
            .map(|pattern| pattern.rsplit_once('/').unwrap_or(("", pattern)))
            .collect();
        let mut found = Vec::new();
        // Each launch looks for hundreds, so neighbours share the walk to their folder, and its listing.
        for neighbours in patterns.chunk_by(|one, next| one.0 == next.0) {
            let mut folder = self.clone();
            if folder.walk(neighbours[0].0.as_ref()).is_err() {
                continue;
            }
            let listing = LazyCell::new(|| {
                let entries = fs::read_dir(&folder.path).into_iter().flatten().flatten();
                entries
                    .filter_map(|entry| entry.file_name().into_string().ok())
                    .collect::<Vec<_>>()
            });
            for &(_, pattern) in neighbours {
                let names = match pattern.strip_suffix('*') {
                    Some(prefix) => listing
                        .iter()
                        .map(String::as_str)
                        .filter(|name| name.starts_with(prefix))
                        .collect(),
                    None => vec![pattern],
                };
                found.extend(
                    names
                        .iter()
                        .filter_map(|name| folder.join(name.as_ref()).ok()),
                );
            }
        }
        found
    }
}
