//! What Maven gets in place of its global settings, when those may hold passwords.

use std::fs;

use crate::{
    policy::Layout,
    refusal::{Code, OrRefuse, Refusal},
};

/// Maven does not start without a folder for these. They give its log the usual form.
const LOGGING: &str = "\
org.slf4j.simpleLogger.logFile=System.out
org.slf4j.simpleLogger.showThreadName=false
org.slf4j.simpleLogger.showLogName=false
org.slf4j.simpleLogger.levelInBrackets=true
org.slf4j.simpleLogger.warnLevelString=WARNING
";

pub fn write_settings(layout: &Layout) -> Result<(), Refusal> {
    let folder = layout.maven_settings().join("logging");
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join("simplelogger.properties"), LOGGING))
        .or_refuse(Code::ScratchUnusable, "write Maven's settings")
}
