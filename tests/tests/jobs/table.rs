//! The jobs. The options of each are those that `docs/recipes.md` gives a user.

use acpack_tests::{Run, eventually};

use crate::{
    machine::{
        FIXTURES, HOME, Machine, add_authority_to_java, as_user, on_a_machine, set_up, user_command,
    },
    project::in_each_sandbox,
    services::{PATIENCE, SSH_AGENT_SOCKET, Service, start_postgresql, start_ssh},
};

/// Makes a test of each of these functions.
macro_rules! jobs {
    ($($job:ident,)*) => {
        mod job {
            $(
                #[test]
                #[ignore = "needs real root and the tools of .ci/setup-jobs; run by .ci/run"]
                fn $job() {
                    super::on_a_machine(super::$job);
                }
            )*
        }
    };
}

jobs! {
    maven,
    gradle,
    pnpm_in_two_launches,
    pnpm_with_a_cache,
    pnpm_after_the_users_install,
    yarn,
    uv,
    pre_commit,
    go,
    postgresql_inside,
    psql_to_the_host,
    psql_to_a_remote_host,
    chromium,
    git_over_ssh,
    node_fetch_with_a_credential,
    java_with_a_credential,
    zsh_here_documents,
    published_web_app,
    published_vite,
    the_recipes_options_are_accepted,
}

const MAVEN: &[&str] = &["--allow-host", "maven.test"];
const NPM: &[&str] = &["--allow-host", "npm.test"];
const CREDENTIAL: &[&str] = &["--credential", "API_KEY=api.test", "--bind", "API_KEY"];

/// Java's optimising compiler would take more time than a job this short does.
const QUICK_JAVA: &str = "export _JAVA_OPTIONS=-XX:TieredStopAtLevel=1";

fn maven(machine: &Machine) {
    add_authority_to_java();
    set_up("maven");
    in_each_sandbox(machine, "maven", |project| {
        // The compiler copies the library's constant, so the program runs without the jar.
        let script = format!(
            "{QUICK_JAVA}
            mvn --batch-mode --quiet compile >&2
            java -cp target/classes App"
        );
        assert_eq!(project.inside(MAVEN, &script), "hello from a jar\n");
    });
}

fn gradle(machine: &Machine) {
    add_authority_to_java();
    set_up("maven");
    in_each_sandbox(machine, "gradle", |project| {
        // The control's daemon would outlive the test.
        let script = format!(
            "{QUICK_JAVA}
            trap 'gradle --stop >&2' EXIT
            gradle --quiet run"
        );
        assert_eq!(project.inside(MAVEN, &script), "hello from a jar\n");
    });
}

fn pnpm_in_two_launches(machine: &Machine) {
    set_up("npm");
    in_each_sandbox(machine, "node", |project| {
        let first = project.inside(NPM, "pnpm install >&2; pnpm --silent start");
        assert_eq!(first, "hello from greeting\n");
        let second = project.inside(NPM, "pnpm add farewell >&2; pnpm exec farewell");
        assert_eq!(second, "hello from farewell\n");
    });
}

fn pnpm_with_a_cache(machine: &Machine) {
    set_up("npm");
    in_each_sandbox(machine, "node", |project| {
        let options = [NPM, &["--cache", &project.name]].concat();
        let downloads = || machine.internet.downloads("greeting-1.0.0.tgz");
        let before = downloads();
        project.inside(&options, "pnpm install");
        assert_eq!(downloads(), before + 1);

        let script = "
            pnpm add farewell >&2
            rm -r node_modules
            pnpm install >&2
            pnpm --silent start
            pnpm exec farewell
        ";
        let output = project.inside(&options, script);
        assert_eq!(output, "hello from greeting\nhello from farewell\n");
        assert_eq!(downloads(), before + 1, "the cache was not used");
    });
}

fn pnpm_after_the_users_install(machine: &Machine) {
    set_up("npm");
    in_each_sandbox(machine, "node", |project| {
        project.outside("pnpm install");
        // The store differs from the user's, so pnpm replaces node_modules. Without a terminal to
        // ask on, it stops and names this setting.
        let script = "
            pnpm install --config.confirmModulesPurge=false
            pnpm add farewell
        ";
        project.inside(NPM, script);
        let output = project.outside("pnpm exec farewell");
        assert_eq!(output, "hello from farewell\n");
    });
}

fn yarn(machine: &Machine) {
    set_up("npm");
    in_each_sandbox(machine, "node", |project| {
        let output = project.inside(NPM, "yarn install >&2; yarn --silent start");
        assert_eq!(output, "hello from greeting\n");
    });
}

fn uv(machine: &Machine) {
    set_up("pypi");
    set_up("uv");
    in_each_sandbox(machine, "uv", |project| {
        project.outside("uv venv --managed-python");
        let base_prefix = ".venv/bin/python -c 'import sys; print(sys.base_prefix)'";
        let python = project.outside(base_prefix);
        assert!(python.starts_with(HOME), "{python}");

        let script = "uv add greeting; uv run main.py";
        let output = project.inside(&["--allow-host", "pypi.test"], script);
        assert_eq!(output, format!("hello from a wheel\n{python}"));
        assert_eq!(project.outside(".venv/bin/python main.py"), output);
    });
}

fn pre_commit(machine: &Machine) {
    set_up("pypi");
    set_up("pre-commit");
    in_each_sandbox(machine, "pre-commit", |project| {
        project.outside("pre-commit install");
        // The hook rewrites the file, and so stops the first commit.
        let script = "
            export PIP_INDEX_URL=https://pypi.test/simple
            echo quiet > note.txt
            git add note.txt
            if git commit --message First; then exit 1; fi
            git commit --all --message Second
        ";
        let options = ["--allow-host", "git.test", "--allow-host", "pypi.test"];
        project.inside(&options, script);
        let committed = project.outside("git log --format=%s; git show HEAD:note.txt");
        assert_eq!(committed, "Second\nBegin\nQUIET\n");
    });
}

fn go(machine: &Machine) {
    set_up("go");
    in_each_sandbox(machine, "go", |project| {
        let script = "
            export GOPROXY=https://go.test GOSUMDB=off
            go mod tidy
            go test ./... >&2
            go build -o app
            ./app
        ";
        let output = project.inside(&["--allow-host", "go.test"], script);
        assert_eq!(output, "hello from a module\n");
    });
}

fn postgresql_inside(machine: &Machine) {
    in_each_sandbox(machine, "database", |project| {
        // The parallel query makes the server's processes share memory.
        let script = r#"
            . ./start-database.sh
            psql --quiet --file=numbers.sql postgres
            psql --quiet --no-align --tuples-only --host=localhost --file=parallel-sum.sql postgres
        "#;
        assert_eq!(project.inside(&[], script), "500500\n");
    });
}

fn psql_to_the_host(machine: &Machine) {
    psql(machine, "localhost");
}

fn psql_to_a_remote_host(machine: &Machine) {
    psql(machine, "db.test");
}

fn psql(machine: &Machine, host: &str) {
    let _server = start_postgresql();
    in_each_sandbox(machine, "database", |project| {
        let database = &project.name;
        as_user(&format!("createdb --host=localhost {database}"));
        let script = format!("psql --host={host} --file=numbers.sql {database}");
        project.inside(&["--allow-host", &format!("{host}:5432")], &script);
        let sum = as_user(&format!(
            "psql --host=localhost -Atc 'select sum(n) from numbers' {database}"
        ));
        assert_eq!(sum, "500500\n");
    });
}

fn chromium(machine: &Machine) {
    set_up("web");
    in_each_sandbox(machine, "page", |project| {
        let script = "
            python3 -m http.server 8000 >&2 &
            trap 'kill $!' EXIT
            until curl --silent --output /dev/null localhost:8000; do kill -0 $!; sleep 0.1; done
            chromium --headless --no-sandbox --disable-background-networking --disable-component-update \
                --window-size=640,480 --screenshot=page.png --dump-dom http://localhost:8000
        ";
        let page = project.inside(&["--allow-host", "cdn.test"], script);
        assert!(page.contains("<h1>hello from a script</h1>"), "{page}");
        // A PNG file has its width and height at this offset.
        let size = project.outside("od -An -tu4 --endian=big -j16 -N8 page.png | xargs");
        assert_eq!(size, "640 480\n");
    });
}

fn git_over_ssh(machine: &Machine) {
    set_up("ssh");
    let _agent = start_ssh();
    in_each_sandbox(machine, "notes", |project| {
        let remote = format!("server/{}.git", project.name);
        project.outside(&format!(
            "git clone --bare . ~/{remote}
             git remote add origin git.test:{remote}
             git -C ~/{remote} tag from-the-server"
        ));
        let script = "
            git fetch --tags origin
            git tag
            git commit --quiet --allow-empty --message 'From the agent'
            git push --quiet origin main
        ";
        let known_hosts = format!("{HOME}/.ssh/known_hosts");
        let options = [
            ["--allow-host", "git.test:22"],
            ["--allow-socket", SSH_AGENT_SOCKET],
            ["--allow-read", &known_hosts],
        ]
        .concat();
        let mut command = project.command(&options, script);
        command.env("SSH_AUTH_SOCK", SSH_AGENT_SOCKET);
        assert_eq!(command.run().ok(), "from-the-server\n");
        let pushed = as_user(&format!("git -C {remote} log -1 --format=%s"));
        assert_eq!(pushed, "From the agent\n");
    });
}

fn node_fetch_with_a_credential(machine: &Machine) {
    call_the_api(machine, "node client.mjs");
}

fn java_with_a_credential(machine: &Machine) {
    add_authority_to_java();
    call_the_api(machine, "java Client.java");
}

fn call_the_api(machine: &Machine, client: &str) {
    set_up("web");
    in_each_sandbox(machine, "api", |project| {
        assert_eq!(project.inside(CREDENTIAL, client), "hello from the API\n");
    });
}

fn zsh_here_documents(machine: &Machine) {
    in_each_sandbox(machine, "notes", |project| {
        let output = project.inside(&[], "zsh -e notes.zsh");
        assert_eq!(output, "a document of 42\na string\na file\n");
    });
}

fn published_web_app(machine: &Machine) {
    set_up("npm");
    in_each_sandbox(machine, "database", |project| {
        let script = "
            npm install
            . ./start-database.sh
            psql --file=numbers.sql postgres
            node server.mjs
        ";
        let options = [NPM, &["--publish", "5173"]].concat();
        let mut app = Service::start(&mut project.command(&options, script));
        let request = |method: &str, path: &str| {
            let url = format!("http://localhost:5173{path}");
            user_command("curl")
                .args(["-fsS", "--max-time", "30", "--request", method, &url])
                .run()
        };
        eventually(PATIENCE, "the app answers on the host", || {
            assert!(app.is_running(), "the app has ended");
            request("GET", "/").code == Some(0)
        });
        request("POST", "/numbers").ok();
        let page = request("GET", "/").ok();
        assert_eq!(page, "hello from greeting: 1001 numbers\n");

        request("POST", "/quit").ok();
        eventually(PATIENCE, "the app ends", || !app.is_running());
    });
}

fn published_vite(machine: &Machine) {
    in_each_sandbox(machine, "page", |project| {
        // Vite ends when its input does, unless it takes itself to run in CI.
        let script = "CI=true vite & until [ -e done ]; do sleep 0.1; done; kill $!";
        let mut server = Service::start(&mut project.command(&["--publish", "5173"], script));
        let fetch_page = || {
            user_command("curl")
                .args(["-fsS", "--max-time", "30", "http://localhost:5173/"])
                .run()
        };
        eventually(PATIENCE, "Vite answers on the host", || {
            assert!(server.is_running(), "Vite has ended");
            fetch_page().code == Some(0)
        });
        assert!(fetch_page().ok().contains("/@vite/client"));

        project.outside("touch done");
        eventually(PATIENCE, "Vite ends", || !server.is_running());
    });
}

/// The recipes name public hosts, so their launches are planned but not started.
fn the_recipes_options_are_accepted(machine: &Machine) {
    set_up("ssh");
    let _agent = start_ssh();
    let pack = &machine.pack;
    let preamble = format!(
        r#"mkdir -p src/shop; cd src/shop
           export SSH_AUTH_SOCK={SSH_AGENT_SOCKET}
           launcher() {{ shift 2; {FIXTURES}/launcher exec {pack} --explain "$@"; }}"#
    );
    let page = include_str!("../../../docs/recipes.md");
    let blocks: Vec<_> = page.split("```sh\n").skip(1).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let (recipe, _) = block.split_once("```").unwrap();
        let explanation = as_user(&format!("{preamble}\n{recipe}"));
        assert!(explanation.contains("src/shop"), "{recipe}: {explanation}");
    }
}
