//! A whole job under acpx: install a package, call an MCP tool, and push with a token that is replaced halfway.

use std::{
    fs::{self, File},
    io::Write,
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use acpack_tests::{
    MODES, Run, World,
    binaries::{folder, repository},
    eventually,
    mock::{Service, Step, mcp},
};
use nix::{sys::stat::Mode, unistd::mkfifo};
use serde_json::{Value, json};

use crate::rig::{KEY, Rig, bash, shout, with_pi};

/// The address of the registry and the git host, which exists only in the test's network.
const ADDRESS: &str = "10.1.2.3";
const TOKENS: [&str; 2] = ["git-secret-3f9a1c7e2b8d", "git-secret-6035e4b1a9c2"];
const MCP_TOKEN: &str = "mcp-token";
const TIMEOUT: Duration = Duration::from_secs(180);

const INSTALL: &str = r#"npm install --registry http://registry.test:4873 --no-audit --no-update-notifier greeter &&
    node -p 'require("greeter")'"#;
const PUSH_TWICE: &str = r#"set -e
    push() {
        git -c user.name=Pi -c user.email=pi@example.com commit -q --allow-empty -m "$1"
        git push -q "https://x-access-token:$GIT_TOKEN@git.test:9443/shop.git" HEAD:main
    }
    git add package.json
    push first
    touch pushed
    until [ -e replaced ]; do sleep 0.1; done
    push second"#;

/// A command that prints each secret which it can find. It does not spell one out itself.
fn search(world: &World) -> String {
    format!(
        r#"pattern='the-real-ke[y]|mcp-toke[n]|git-secre[t]'
        env | grep -oE "$pattern"
        grep -rsahoE -D skip --exclude-dir=pack "$pattern" /proc/[0-9]*/environ /proc/[0-9]*/cmdline \
            "$HOME" "${{TMPDIR:-.}}" . {root} {root}/mcp.json {root}/forge/token
        echo searched"#,
        root = world.root().display()
    )
}

/// A server that is killed when the test ends.
struct Daemon(Child);

impl Daemon {
    fn start(command: &mut Command, port: u16) -> Self {
        let daemon = Self(command.stdout(Stdio::null()).spawn().unwrap());
        eventually(TIMEOUT, "the server listens", || {
            TcpStream::connect((ADDRESS, port)).is_ok()
        });
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Starts a registry that has the package `greeter`.
fn start_registry(world: &World) -> Daemon {
    let mut manifest = json!({ "name": "greeter", "version": "1.0.0" });
    world.write("registry/package/package.json", manifest.to_string());
    world.write("registry/package/index.js", "module.exports = 'greetings'");
    let mut tar = world.command("tar");
    tar.args(["-czf", "greeter.tgz", "package"]);
    tar.current_dir(world.path("registry")).run().ok();
    manifest["dist"] = json!({ "tarball": "http://registry.test:4873/greeter.tgz" });
    let versions = json!({ "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": manifest } });
    world.write("registry/greeter", versions.to_string());
    let mut server = world.command("python3");
    server.args(["-m", "http.server", "--bind", ADDRESS, "4873"]);
    Daemon::start(server.current_dir(world.path("registry")), 4873)
}

/// Starts `git http-backend` behind TLS. It takes only the token in the file `forge/token`.
fn start_git_host(world: &World) -> Daemon {
    let identity = rcgen::generate_simple_self_signed(["git.test".into()]).unwrap();
    let certificate = identity.cert.pem();
    let key = identity.signing_key.serialize_pem();
    world.write("forge/forge.pem", key + &certificate);
    world.write("certificate.pem", certificate);
    world.write("forge/token", TOKENS[0]);
    let mut git = world.command("git");
    git.args(["init", "--bare", "../forge/shop.git"]).run().ok();
    let mut server = world.command("node");
    server
        .arg(repository().join("tests/tests/egress/forge.mjs"))
        .arg(ADDRESS)
        .arg(world.path("forge"));
    Daemon::start(&mut server, 9443)
}

/// Writes the settings file and the script that launches Pi. Only descriptors are given outside the file.
fn write_launch(rig: &Rig, mode: &str) -> PathBuf {
    let model = rig.model.service.url();
    let settings = format!(
        r#"
        isolation = "{mode}"
        ask = true
        allow-host = ["git.test:9443"]
        credential = ["GIT_TOKEN=git.test:9443"]

        [provider.pi]
        bind = ["OPENROUTER_API_KEY"]
        endpoint = ["openrouter.ai={model}"]
        "#
    );
    rig.world.write("settings.toml", settings);
    let launcher = folder().join("launcher");
    let script = format!(
        "#!/bin/sh\nexec '{}' run pi --settings ../settings.toml \
         --credentials-fd 3 --events-fd 4 3<../tokens 4>../events\n",
        launcher.display()
    );
    rig.world.write("launch", script)
}

fn acpx(rig: &Rig, launch: &Path, tools: &Service) -> Command {
    let world = &rig.world;
    // acpx needs a newer Node than many hosts have.
    let mut pack = rig.command(folder().join("pack"));
    pack.args(["extract", "pi"]).arg(world.path("pack"));
    pack.run().ok();
    let servers = json!({ "mcpServers": [mcp::binding("tools", tools)] });
    let mut acpx = rig.command(world.path("pack/bin/node"));
    acpx.arg(repository().join("node_modules/acpx/dist/cli.js"))
        .arg("--agent")
        .arg(launch)
        .arg("--mcp-config")
        .arg(world.write("mcp.json", servers.to_string()))
        .args(["--approve-all", "--format", "json", "exec", "Do the job."])
        .env("SSL_CERT_FILE", world.path("certificate.pem"));
    acpx
}

/// Runs `acpx`, and replaces the token between the two pushes. Gives the messages that acpx saw.
fn run_job(world: &World, mut acpx: Command) -> Vec<Value> {
    let fifo = world.path("tokens");
    mkfifo(&fifo, Mode::S_IRWXU).unwrap();
    let mut tokens = File::options().read(true).write(true).open(fifo).unwrap();
    writeln!(tokens, "{}", json!({ "GIT_TOKEN": TOKENS[0] })).unwrap();
    let job = thread::spawn(move || acpx.run().ok());
    eventually(TIMEOUT, "the first push is through", || {
        world.path("workspace/pushed").exists() || job.is_finished()
    });
    if !job.is_finished() {
        world.write("forge/token", TOKENS[1]);
        writeln!(tokens, "{}", json!({ "GIT_TOKEN": TOKENS[1] })).unwrap();
        eventually(TIMEOUT, "the token is replaced", || {
            world.read("events").contains("credentials-replaced")
        });
        world.write("workspace/replaced", "");
    }
    let output = job.join().unwrap();
    output.lines().map(|line| line.parse().unwrap()).collect()
}

fn do_the_job(store: &Path, mode: &str) {
    let script = [
        bash(INSTALL),
        shout("shipping"),
        bash(PUSH_TWICE),
        bash("sh search.sh"),
        Step::say("Done."),
    ];
    let rig = Rig::new(store, mode, script);
    let world = &rig.world;
    world.write("workspace/search.sh", search(world));
    world.write("workspace/package.json", "{}");
    world.command("git").arg("init").run().ok();
    let _registry = start_registry(world);
    let _git_host = start_git_host(world);
    let tools = mcp::start();
    let launch = write_launch(&rig, mode);

    let messages = run_job(world, acpx(&rig, &launch, &tools));

    let results = rig.model.tool_results();
    assert!(results[0].contains("greetings"), "{results:#?}");
    let mut asked_about = Vec::new();
    for message in &messages {
        let call = &message["params"]["toolCall"];
        if call["kind"] == "fetch" {
            asked_about.push(call["rawInput"].clone());
        }
    }
    asked_about.dedup();
    assert_eq!(
        asked_about,
        [json!({ "host": "registry.test", "port": 4873 })]
    );
    assert_eq!(results[1], "SHIPPING");
    let mut git = world.command("git");
    git.args(["-C", "../forge/shop.git", "log", "--format=%s", "main"]);
    assert_eq!(git.run().ok(), "second\nfirst\n", "{results:#?}");

    assert_eq!(results[3].trim(), "searched");
    let unconfined = rig.command("sh").arg("search.sh").run().ok();
    for part in ["the-real-key", MCP_TOKEN, "git-secret"] {
        assert!(unconfined.contains(part), "the search cannot find {part}");
    }
    let conversation = rig.model.conversation().pop().unwrap().body;
    let visible = conversation.to_string() + &world.read("events");
    for secret in [KEY, MCP_TOKEN, TOKENS[0], TOKENS[1]] {
        assert!(!visible.contains(secret), "{secret}");
    }
}

#[test]
#[ignore = "needs `npm install`; run by .ci/run"]
fn a_whole_job_needs_only_a_settings_file_and_shows_the_agent_no_secret() {
    assert!(
        fs::exists(repository().join("node_modules/acpx")).unwrap(),
        "this test cannot run here: it needs `npm install` in the repository"
    );
    with_pi(|store| {
        let names = World::new();
        let lines = format!("127.0.0.1 localhost\n{ADDRESS} registry.test git.test\n");
        let hosts = names.write("hosts", lines);
        let mut mount = Command::new("mount");
        mount.arg("--bind").arg(hosts).arg("/etc/hosts").run().ok();
        let mut ip = Command::new("ip");
        ip.args(["address", "add", ADDRESS, "dev", "lo"]).run().ok();
        for mode in MODES {
            eprintln!("in {mode} mode");
            do_the_job(store, mode);
        }
        Command::new("umount").arg("/etc/hosts").run().ok();
    });
}
