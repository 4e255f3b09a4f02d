//! Puts the instructions and the skills into the private home.
//!
//! A kept home has the agent's own notes and skills in the same places. So the launcher takes back only what it
//! wrote, and moves aside whatever else is in its way. It follows no link.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    io::{self, Read, Write},
    os::{fd::OwnedFd, unix::fs::symlink},
    path::{Path, PathBuf},
    process,
};

use acpack_format::{Profile, scratch::remove_tree};
use rustix::{
    fs::{CWD, Mode, OFlags, open, openat, renameat},
    io::Errno,
};

use super::{
    home::{clear, make_folder, make_folders},
    section::{section, without_section},
};
use crate::{
    policy::SandboxPolicy,
    refusal::{Code, OrRefuse, Refusal},
};

/// Each link of the launcher's leads through this folder, which tells it from the agent's own.
const SKILLS: &str = ".acpack/skills";
const DRAFT: &str = ".acpack/instructions";
/// An instructions file that has grown past this is moved aside unread.
const MAX_STORED_BYTES: u64 = 16 << 20;
/// Follows no link, and does not wait for a FIFO's writer.
const READ: OFlags = OFlags::NOFOLLOW
    .union(OFlags::NONBLOCK)
    .union(OFlags::CLOEXEC);

/// Returns a warning for each thing that was moved aside.
pub fn write_instructions_and_skills(
    sandbox: &SandboxPolicy,
    profile: &Profile,
    instructions: &str,
) -> Result<Vec<String>, Refusal> {
    let mut home = Home::new(&sandbox.layout.home);
    if let Some(file) = &profile.instructions {
        home.write_instructions(file.as_ref(), instructions)
            .or_refuse(
                Code::ScratchUnusable,
                format_args!("write {file} in the private home"),
            )?;
    }
    if let Some(folder) = &profile.skills_folder {
        home.link_skills(folder.as_ref(), &sandbox.skill_links)
            .or_refuse(
                Code::ScratchUnusable,
                format_args!("fill {folder} in the private home"),
            )?;
    }
    Ok(home.warnings)
}

/// Brings the instructions in a home that is in use up to date, if the caller has edited their file since.
pub fn refresh_instructions(
    home: &Path,
    profile: &Profile,
    instructions: &str,
) -> Result<Vec<String>, Refusal> {
    let mut home = Home::new(home);
    if let Some(file) = &profile.instructions {
        home.refresh_instructions(file.as_ref(), instructions)
            .or_refuse(
                Code::ScratchUnusable,
                format_args!("update {file} in the private home, which another launch uses"),
            )?;
    }
    Ok(home.warnings)
}

struct Home<'a> {
    root: &'a Path,
    warnings: Vec<String>,
}

impl<'a> Home<'a> {
    fn new(root: &'a Path) -> Self {
        Self {
            root,
            warnings: Vec::new(),
        }
    }

    fn write_instructions(&mut self, relative: &Path, text: &str) -> io::Result<()> {
        self.make_way(relative.parent().unwrap_or(relative))?;
        let path = self.root.join(relative);
        if is_folder(&path) {
            self.move_aside(&path)?;
        }
        let stored = StoredInstructions::read(self.root, relative)?;
        let draft = clear(self.root, DRAFT.as_ref())?;
        self.replace_instructions(&stored, text, &draft)
    }

    fn refresh_instructions(&mut self, relative: &Path, text: &str) -> io::Result<()> {
        let stored = StoredInstructions::read(self.root, relative)?;
        if let Some(stored) = &stored.text
            && stored.contains(&section(text))
        {
            return Ok(());
        }
        // The session's own folder is out of the reach of the agent that runs.
        let draft = self
            .root
            .with_file_name(format!("instructions-{}", process::id()));
        self.replace_instructions(&stored, text, &draft)
    }

    /// Writes `text` and what others had written to `draft`, and then moves that into the place of `stored`.
    fn replace_instructions(
        &mut self,
        stored: &StoredInstructions,
        text: &str,
        draft: &Path,
    ) -> io::Result<()> {
        let (others, is_intact) = match &stored.text {
            Some(stored) => without_section(stored),
            None => (String::new(), false),
        };
        let mut file = File::create(draft)?;
        file.write_all(section(text).as_bytes())?;
        if !others.is_empty() {
            file.write_all(others.as_bytes())?;
            // The draft is about to be the only copy of the agent's notes.
            file.sync_all()?;
        }
        if !is_intact {
            let aside = self.free_name();
            renameat(&stored.folder, &stored.name, CWD, &aside)?;
            self.warn_of_move(&stored.path, &aside);
        }
        Ok(renameat(CWD, draft, &stored.folder, &stored.name)?)
    }

    fn link_skills(
        &mut self,
        relative: &Path,
        links: &BTreeMap<PathBuf, PathBuf>,
    ) -> io::Result<()> {
        self.make_way(relative)?;
        let folder = self.root.join(relative);
        // The links are relative, so that they are still known after the state folder has moved.
        let to_home: PathBuf = relative.iter().map(|_| "..").collect();
        let to_skills = to_home.join(SKILLS);
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let own_target = to_skills.join(entry.file_name());
            if fs::read_link(entry.path()).is_ok_and(|target| target == own_target) {
                fs::remove_file(entry.path())?;
            }
        }
        let skills = self.root.join(SKILLS);
        make_folders(self.root, SKILLS.as_ref())?;
        remove_tree(&skills)?;
        fs::create_dir(&skills)?;
        for (name, target) in links {
            if !target.join("SKILL.md").exists() {
                self.warnings.push(format!(
                    "--skill {} has no SKILL.md, nor has a folder directly in it, so the agent may find no skill there",
                    target.display()
                ));
            }
            symlink(target, skills.join(name))?;
            self.move_aside(&folder.join(name))?;
            symlink(to_skills.join(name), folder.join(name))?;
        }
        Ok(())
    }

    /// Makes a real folder of each name in `relative`.
    fn make_way(&mut self, relative: &Path) -> io::Result<()> {
        let mut path = self.root.to_owned();
        for name in relative {
            path.push(name);
            if !is_folder(&path) {
                self.move_aside(&path)?;
            }
            make_folder(&path)?;
        }
        Ok(())
    }

    /// Moves what is at `path`, if anything is, to a free name at the top of the home.
    fn move_aside(&mut self, path: &Path) -> io::Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        if is_folder(path) {
            // A folder that its owner cannot write cannot be moved.
            make_folder(path)?;
        }
        let aside = self.free_name();
        fs::rename(path, &aside)?;
        self.warn_of_move(path, &aside);
        Ok(())
    }

    fn free_name(&self) -> PathBuf {
        (1u64..)
            .map(|number| self.root.join(format!("moved-aside-{number}")))
            .find(|name| name.symlink_metadata().is_err())
            .expect("a folder has fewer names than there are numbers")
    }

    fn warn_of_move(&mut self, path: &Path, aside: &Path) {
        self.warnings.push(format!(
            "{} was changed or stood in the launcher's way, and is kept as {}",
            path.display(),
            aside.display()
        ));
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|status| status.is_dir())
}

/// The file of instructions as it was found. An agent that runs in the home could swap a folder for a link at any
/// moment, so the file is reached only through a descriptor of its folder.
struct StoredInstructions {
    folder: OwnedFd,
    name: OsString,
    /// For messages.
    path: PathBuf,
    /// It is empty if there is no file, and `None` if what is there cannot be read as text.
    text: Option<String>,
}

impl StoredInstructions {
    fn read(home: &Path, relative: &Path) -> io::Result<Self> {
        let mut folder = open(home, READ | OFlags::DIRECTORY, Mode::empty())?;
        let mut names = relative.iter();
        let name = names.next_back().unwrap_or_default();
        for name in names {
            folder = openat(&folder, name, READ | OFlags::DIRECTORY, Mode::empty())?;
        }
        let text = match openat(&folder, name, READ, Mode::empty()) {
            Ok(file) => read_text(file),
            Err(Errno::NOENT) => Some(String::new()),
            Err(_) => None,
        };
        Ok(Self {
            folder,
            name: name.to_owned(),
            path: home.join(relative),
            text,
        })
    }
}

fn read_text(file: OwnedFd) -> Option<String> {
    let file = File::from(file);
    if !file.metadata().ok()?.is_file() {
        return None;
    }
    let text = io::read_to_string(file.take(MAX_STORED_BYTES + 1)).ok()?;
    (text.len() as u64 <= MAX_STORED_BYTES).then_some(text)
}
