//! The policy's grants as a Seatbelt profile.
//!
//! No path enters the text. Each is the value of a parameter, which Seatbelt takes as a string and never parses.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    net::SocketAddr,
    path::{Path, PathBuf},
};

use super::guard::{Denial, denials};
use crate::policy::{Access, Grant, HostServices, Origin};

const BASE: &str = include_str!("base.sb");
const PREFERENCES: &str = include_str!("preferences.sb");
const LIMITS: &str = include_str!("limits.sb");

/// What differs from one launch to the next. Paths are in the kernel's spelling, which is what Seatbelt compares.
pub struct Subject<'a> {
    pub grants: &'a [Grant],
    pub guarded: &'a [PathBuf],
    /// What the user's git configuration names in the guarded folders.
    pub git_files: &'a [PathBuf],
    pub services: &'a HostServices,
    pub private: &'a Path,
    /// The agent's own, if it starts with one.
    pub terminal: Option<&'a Path>,
    pub proxy_port: u16,
    /// The name of a service that no other sandbox allows.
    pub mark: &'a str,
}

pub struct Profile {
    pub text: String,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: String,
    pub value: OsString,
}

impl Profile {
    pub fn render(subject: &Subject) -> Self {
        let parameters = vec![
            Parameter {
                name: "MARK".into(),
                value: subject.mark.into(),
            },
            Parameter {
                name: "PRIVATE".into(),
                value: subject.private.into(),
            },
        ];
        let mut profile = Self {
            text: BASE.into(),
            parameters,
        };
        for grant in subject.grants {
            profile.rule("allow", operations(grant.access), "subpath", &grant.path);
        }
        if let Some(terminal) = subject.terminal {
            profile.rule("allow", operations(Access::Device), "literal", terminal);
        }
        // The loader opens the root. The other folders above the workspace stay closed: one is often the user's home.
        profile.rule("allow", "file-read-data", "literal", "/");
        // With a link in the place of a granted folder, the agent would choose what the next launch grants.
        for grant in subject.grants {
            if grant.access == Access::Write {
                profile.rule("deny", "file-write-unlink", "literal", &grant.path);
            }
        }
        for grant in subject
            .grants
            .iter()
            .filter(|grant| subject.guarded.contains(&grant.path))
        {
            profile.guard(grant);
        }
        for file in subject.git_files {
            profile.rule("deny", "file-write*", "subpath", file);
        }
        profile.allow_port(subject.proxy_port);
        profile.allow_services(subject.services);
        profile.text += LIMITS;
        profile
    }

    fn rule(&mut self, verdict: &str, operations: &str, filter: &str, value: impl AsRef<OsStr>) {
        let value = self.parameter(value);
        self.text += &format!("({verdict} {operations} ({filter} {value}))\n");
    }

    /// Seatbelt takes no address but `localhost`, which is every address of this machine.
    fn allow_port(&mut self, port: u16) {
        self.text += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }

    fn allow_services(&mut self, services: &HostServices) {
        let ports: BTreeSet<u16> = services.ports.iter().map(SocketAddr::port).collect();
        for port in ports {
            self.allow_port(port);
        }
        for socket in &services.sockets {
            let path = self.parameter(socket);
            self.text +=
                &format!("(allow network-outbound (remote unix-socket (path-literal {path})))\n");
        }
        if !services.preferences.is_empty() {
            self.text += PREFERENCES;
        }
        for domain in &services.preferences {
            self.rule(
                "allow",
                "user-preference-read",
                "preference-domain",
                domain.as_str(),
            );
        }
    }

    fn guard(&mut self, grant: &Grant) {
        let folder = self.parameter(&grant.path);
        for Denial {
            operations,
            pattern,
        } in denials(grant.origin == Origin::GitDirectory)
        {
            self.text += &format!(
                "(deny {operations} (require-all (subpath {folder}) (regex #\"{pattern}\")))\n"
            );
        }
    }

    /// Adds a parameter, and gives the expression that stands for its value.
    fn parameter(&mut self, value: impl AsRef<OsStr>) -> String {
        let name = format!("VALUE_{}", self.parameters.len());
        let expression = format!("(param \"{name}\")");
        self.parameters.push(Parameter {
            name,
            value: value.as_ref().into(),
        });
        expression
    }
}

fn operations(access: Access) -> &'static str {
    match access {
        Access::Read => "file-read* file-map-executable process-exec*",
        Access::Device => "file-read* file-write-data file-ioctl",
        Access::Write => {
            "file-read* file-map-executable process-exec* file-write* file-link file-clone"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::loopback_addresses;

    fn services(name: &str) -> HostServices {
        let mut services = HostServices::default();
        services.ports.extend(loopback_addresses("localhost", 5432));
        services.sockets.insert(Path::new("/run").join(name));
        services
            .preferences
            .push("com.example.agent".parse().unwrap());
        services
    }

    fn render(name: &str) -> Profile {
        render_with(name, &services(name))
    }

    fn render_with(name: &str, services: &HostServices) -> Profile {
        let workspace = Path::new("/Users").join(name);
        let grant = |path: &Path, access| Grant {
            path: path.into(),
            access,
            origin: Origin::System,
        };
        Profile::render(&Subject {
            grants: &[
                grant(&workspace, Access::Write),
                grant("/dev/null".as_ref(), Access::Device),
                grant(&Path::new("/opt").join(name), Access::Read),
            ],
            guarded: &[],
            git_files: &[],
            services,
            private: &Path::new("/state").join(name),
            terminal: Some("/dev/ttys004".as_ref()),
            proxy_port: 50123,
            mark: name,
        })
    }

    fn without_comments(text: &str) -> String {
        text.lines().filter(|line| !line.starts_with(';')).collect()
    }

    /// The text between the base and the limits, with the value of each parameter in its place.
    fn added(Profile { text, parameters }: Profile) -> String {
        let mut added = text
            .strip_prefix(BASE)
            .unwrap()
            .strip_suffix(LIMITS)
            .unwrap()
            .to_owned();
        for Parameter { name, value } in parameters {
            added = added.replace(&format!("(param \"{name}\")"), value.to_str().unwrap());
        }
        added
    }

    #[test]
    fn a_launch_adds_its_grants_between_the_base_and_the_limits() {
        let added = added(render_with("a", &HostServices::default()));
        let expected = [
            "(allow file-read* file-map-executable process-exec* file-write* file-link file-clone (subpath /Users/a))",
            "(allow file-read* file-write-data file-ioctl (subpath /dev/null))",
            "(allow file-read* file-map-executable process-exec* (subpath /opt/a))",
            "(allow file-read* file-write-data file-ioctl (literal /dev/ttys004))",
            "(allow file-read-data (literal /))",
            "(deny file-write-unlink (literal /Users/a))",
            "(allow network-outbound (remote tcp \"localhost:50123\"))",
        ];
        assert_eq!(added.lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn each_service_adds_its_own_rule_and_nothing_else() {
        let without = added(render_with("a", &HostServices::default()));
        let expected = [
            "(allow network-outbound (remote tcp \"localhost:5432\"))\n",
            "(allow network-outbound (remote unix-socket (path-literal /run/a)))\n",
            PREFERENCES,
            "(allow user-preference-read (preference-domain com.example.agent))\n",
        ];
        assert_eq!(added(render("a")), without + &expected.concat());
        assert!(!BASE.contains("cfprefs"));
    }

    #[test]
    fn no_path_changes_the_text() {
        for name in [
            "\")) (allow default) ;",
            "a\nb",
            "back\\slash",
            "#\".*\"",
            "é",
        ] {
            let profile = render(name);
            assert_eq!(profile.text, render("plain").text);
            assert!(
                profile
                    .parameters
                    .iter()
                    .any(|parameter| parameter.value == *format!("/Users/{name}"))
            );
        }
    }

    #[test]
    fn the_text_is_balanced_denies_first_and_uses_exactly_the_parameters() {
        let Profile { text, parameters } = render("a");
        let text = without_comments(&text);
        assert!(text.starts_with("(version 1)(deny default)"));
        let step = |depth: usize, c| {
            depth.checked_add_signed(isize::from(c == '(') - isize::from(c == ')'))
        };
        assert_eq!(text.chars().try_fold(0, step), Some(0));

        let mut used: Vec<_> = text
            .split("(param \"")
            .skip(1)
            .filter_map(|rest| rest.split('"').next())
            .collect();
        used.dedup();
        assert_eq!(
            used,
            parameters
                .iter()
                .map(|parameter| &parameter.name)
                .collect::<Vec<_>>()
        );
        assert!(!without_comments(LIMITS).contains("allow"));
    }
}
