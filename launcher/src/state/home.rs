//! The files that the launcher writes into the private home.
//!
//! A kept home is the agent's to tamper with, so whatever stands in the way is replaced and no link is followed.
//! No process of an earlier launch is alive to race with this: the session's lock outlasts them all.

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use acpack_format::{Profile, scratch::remove_tree};

use crate::{
    git,
    policy::{Layout, XDG_FOLDERS},
    refusal::{Code, OrRefuse, Refusal},
};

pub fn furnish(
    layout: &Layout,
    profile: &Profile,
    user_home: &Path,
    workspace: &Path,
) -> Result<(), Refusal> {
    let furnish = || {
        for (_, folder) in XDG_FOLDERS {
            make_folders(&layout.home, folder.as_ref())?;
        }
        write(
            &layout.home,
            ".gitconfig".as_ref(),
            &git::identity_config(user_home, workspace),
        )?;
        profile
            .home
            .iter()
            .try_for_each(|(path, text)| write(&layout.home, path.as_ref(), text))
    };
    furnish().or_refuse(
        Code::ScratchUnusable,
        format_args!("write the private home {}", layout.home.display()),
    )
}

fn write(home: &Path, relative: &Path, text: &str) -> io::Result<()> {
    make_folders(home, relative.parent().unwrap_or(relative))?;
    let path = home.join(relative);
    remove_tree(&path)?;
    fs::File::create_new(path)?.write_all(text.as_bytes())
}

fn make_folders(home: &Path, relative: &Path) -> io::Result<()> {
    let mut path = home.to_owned();
    make_folder(&path)?;
    relative.iter().try_for_each(|name| {
        path.push(name);
        make_folder(&path)
    })
}

fn make_folder(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() && found.permissions().mode() & 0o700 == 0o700 => Ok(()),
        Ok(found) if found.is_dir() => fs::set_permissions(path, Permissions::from_mode(0o700)),
        Ok(_) => fs::remove_file(path).and_then(|()| fs::create_dir(path)),
        Err(_) => fs::create_dir(path),
    }
}
