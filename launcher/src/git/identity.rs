//! The author's name and address, which a private home would otherwise hide from git.

use std::path::Path;

use super::config::{self, MAX_INCLUDE_DEPTH, Setting};

/// A `.gitconfig` that holds who the user is, and nothing else of their configuration.
pub fn identity_config(user_home: &Path) -> String {
    let mut found = Vec::new();
    for file in config::global_files(user_home) {
        collect(&file, user_home, MAX_INCLUDE_DEPTH, &mut found);
    }
    let mut text = Vec::new();
    found.iter().for_each(|setting| setting.write(&mut text));
    String::from_utf8_lossy(&text).into_owned()
}

fn collect(file: &Path, home: &Path, depth: usize, found: &mut Vec<Setting>) {
    for setting in config::read(file) {
        if let Some(included) = setting.value_of("include", "path").filter(|_| depth > 0) {
            collect(&file.with_file_name("").join(config::expand_home(included, home)), home, depth - 1, found);
        } else if matches!(&*setting.key(), "user.name" | "user.email" | "author.name" | "author.email") {
            found.retain(|earlier| earlier.key() != setting.key());
            found.push(setting);
        }
    }
}
