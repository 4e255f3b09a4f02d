//! Puts the instructions and the skills into the private home.
//!
//! A kept home has the agent's own notes and skills in the same places. So the launcher takes back only what it
//! wrote, and moves aside whatever else is in its way. It follows no link.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Write},
    os::{fd::OwnedFd, unix::fs::symlink},
    path::{Path, PathBuf},
    process,
};

use acpack_format::{Digest, Profile, scratch::remove_tree};
use rustix::{
    fs::{CWD, Mode, OFlags, open, openat, renameat},
    io::Errno,
};

use super::{
    home::{clear, make_folder, make_folders},
    shared_session::Contents,
};
use crate::{
    policy::{HostFacts, Policy, briefing},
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
const BEGIN: &str = "<!-- acpack rewrites this part at each launch. Write below its end: ";
const DIGEST_DIGITS: usize = 16;

/// Returns a warning for each thing that was moved aside.
pub fn write_instructions_and_skills(
    policy: &Policy,
    profile: &Profile,
    host: &HostFacts,
) -> Result<Vec<String>, Refusal> {
    let mut home = Home {
        root: &policy.sandbox.layout.home,
        warnings: Vec::new(),
    };
    if let Some(file) = &profile.instructions {
        let text = instructions_text(policy, host);
        home.write_instructions(file.as_ref(), &text).or_refuse(
            Code::ScratchUnusable,
            format_args!("write {file} in the private home"),
        )?;
    }
    if let Some(folder) = &profile.skills_folder {
        home.link_skills(folder.as_ref(), &policy.sandbox.skill_links)
            .or_refuse(
                Code::ScratchUnusable,
                format_args!("fill {folder} in the private home"),
            )?;
    }
    Ok(home.warnings)
}

/// Brings the instructions in a home that is in use up to date, if the caller has edited their file since.
///
/// An agent that runs there could swap a folder for a link at any moment, so each step goes through a descriptor.
pub fn refresh_instructions(
    policy: &Policy,
    profile: &Profile,
    host: &HostFacts,
) -> Result<Vec<String>, Refusal> {
    let (Some(file), Some(_)) = (&profile.instructions, &host.instructions) else {
        return Ok(Vec::new());
    };
    let mut home = Home {
        root: &policy.sandbox.layout.home,
        warnings: Vec::new(),
    };
    home.refresh_instructions(file.as_ref(), &instructions_text(policy, host))
        .or_refuse(
            Code::ScratchUnusable,
            format_args!("update {file} in the private home, which another launch uses"),
        )?;
    Ok(home.warnings)
}

fn instructions_text(policy: &Policy, host: &HostFacts) -> String {
    let mut text = briefing(policy);
    if let Some(instructions) = &host.instructions {
        text += &format!("\n{}\n", instructions.text.trim_end());
    }
    text
}

/// All in the private home that depends on the launch's options, but for the text of the instructions. Git's settings
/// there have hooks for the `guarded` folders, without which a push would leave out the files of Git LFS.
pub fn describe_contents(policy: &Policy, guarded: &[PathBuf]) -> Contents {
    let sandbox = &policy.sandbox;
    let instructions = sandbox.instructions.as_ref().map(|given| &given.file);
    let parts = [
        (
            "the folders, hosts or --ask",
            format!("{:?}", (briefing(policy), sandbox.layout.pnpm_store())),
        ),
        ("the --instructions file", format!("{instructions:?}")),
        ("the list of skills", format!("{:?}", sandbox.skill_links)),
        ("the guard", format!("{guarded:?}")),
    ];
    parts
        .into_iter()
        .map(|(name, text)| (name.to_owned(), Digest::of(text.as_bytes())))
        .collect()
}

struct Home<'a> {
    root: &'a Path,
    warnings: Vec<String>,
}

impl Home<'_> {
    fn write_instructions(&mut self, relative: &Path, text: &str) -> io::Result<()> {
        self.make_way(relative.parent().unwrap_or(relative))?;
        let path = self.root.join(relative);
        let stored = read_stored(&path);
        let (others, is_intact) = match &stored {
            Some(stored) => without_section(stored),
            None => (String::new(), false),
        };
        let draft = clear(self.root, DRAFT.as_ref())?;
        let mut file = File::create_new(&draft)?;
        file.write_all(section(text).as_bytes())?;
        if !others.is_empty() {
            file.write_all(others.as_bytes())?;
            // The draft is about to be the only copy of the agent's notes.
            file.sync_all()?;
        }
        if !is_intact {
            self.move_aside(&path)?;
        }
        fs::rename(draft, path)
    }

    fn refresh_instructions(&mut self, relative: &Path, text: &str) -> io::Result<()> {
        let mut folder = open(self.root, READ | OFlags::DIRECTORY, Mode::empty())?;
        let mut names = relative.iter();
        let name = names.next_back().unwrap_or_default();
        for name in names {
            folder = openat(&folder, name, READ | OFlags::DIRECTORY, Mode::empty())?;
        }
        let stored = match openat(&folder, name, READ, Mode::empty()) {
            Ok(file) => read_text(file),
            Err(Errno::NOENT) => Some(String::new()),
            Err(_) => None,
        };
        let section = section(text);
        let (others, is_intact) = match &stored {
            Some(stored) if stored.contains(&section) => return Ok(()),
            Some(stored) => without_section(stored),
            None => (String::new(), false),
        };

        // The session's own folder is out of the agent's reach.
        let draft = self
            .root
            .with_file_name(format!("instructions-{}", process::id()));
        let mut file = File::create(&draft)?;
        file.write_all((section + &others).as_bytes())?;
        file.sync_all()?;
        if !is_intact {
            let aside = self.free_name();
            renameat(&folder, name, CWD, &aside)?;
            self.warn_of_move(&self.root.join(relative), &aside);
        }
        Ok(renameat(CWD, &draft, &folder, name)?)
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

/// The text at `path`, if it is a regular file that can be read as text.
fn read_stored(path: &Path) -> Option<String> {
    read_text(open(path, READ, Mode::empty()).ok()?)
}

fn read_text(file: OwnedFd) -> Option<String> {
    let file = File::from(file);
    if !file.metadata().ok()?.is_file() {
        return None;
    }
    let text = io::read_to_string(file.take(MAX_STORED_BYTES + 1)).ok()?;
    (text.len() as u64 <= MAX_STORED_BYTES).then_some(text)
}

/// `text` between two marks. They hold its digest, so no text can end the section early, and a change to it shows.
fn section(text: &str) -> String {
    let digest = &Digest::of(text.as_bytes()).hex()[..DIGEST_DIGITS];
    format!("{BEGIN}{digest} -->\n{text}{}", end_mark(digest))
}

fn end_mark(digest: &str) -> String {
    format!("<!-- end of acpack's part: {digest} -->\n")
}

/// What stands around the launcher's section, and whether that is all that others wrote.
fn without_section(stored: &str) -> (String, bool) {
    let Some((before, rest)) = stored.split_once(BEGIN) else {
        return (stored.to_owned(), true);
    };
    let (digest, rest) = rest.split_once(" -->\n").unwrap_or_default();
    let Some((text, after)) = rest.split_once(&end_mark(digest)) else {
        return (before.to_owned(), false);
    };
    let is_intact = Digest::of(text.as_bytes()).hex()[..DIGEST_DIGITS] == *digest;
    (format!("{before}{after}"), is_intact)
}
