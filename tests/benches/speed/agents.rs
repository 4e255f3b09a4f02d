//! Real agents, to their first answers.
//!
//! A real agent never runs unconfined here. The peer is the agent's files already on disk, started
//! in a tiny pack's sandbox. Its clock starts just before its `exec`, so its time includes no
//! verification, snapshot, set-up or gate.

use std::time::Instant;

use acpack_tests::{
    MODES,
    acp::Client,
    mock::{Model, chat_completions::ChatCompletions},
};

use crate::bench::Bench;

/// One agent, both as a pack and as loose files.
struct Agent {
    pack: &'static str,
    /// The variable that holds the key.
    key: &'static str,
    host: &'static str,
    /// The folder of the loose files, which `script` knows as `$root`.
    folder: &'static str,
    /// Starts the loose files, and prints an empty line just before its `exec`.
    script: &'static str,
    /// Whether the time includes `session/new` as well as `initialize`.
    opens_session: bool,
}

/// The loose files are Pi as npm installs it, unpatched and behind the adapter pi-acp.
const PI: Agent = Agent {
    pack: "pi",
    key: "OPENROUTER_API_KEY",
    host: "openrouter.ai",
    folder: "npm",
    script: r#"cli=$root/node_modules/@earendil-works/pi-coding-agent/dist/cli.js
        options='--offline --no-extensions --no-skills --no-prompt-templates'
        model='--provider openrouter --model deepseek/deepseek-v4-flash-0731'
        printf '#!/bin/sh\nexec %s "$@"\n' "$root/bin/node $cli $options $model" > ~/pi
        chmod +x ~/pi
        export PI_ACP_PI_COMMAND=~/pi OPENROUTER_API_KEY=dummy
        export PI_OFFLINE=1 PI_SKIP_VERSION_CHECK=1 PI_TELEMETRY=0
        mkdir -p ~/.pi/agent
        echo '{"quietStartup": true}' > ~/.pi/agent/settings.json
        echo
        exec $root/bin/node $root/adapter/node_modules/pi-acp/dist/index.js"#,
    opens_session: true,
};

const COPILOT: Agent = Agent {
    pack: "copilot-own-key",
    key: "COPILOT_PROVIDER_API_KEY",
    host: "api.openai.com",
    folder: "copilot",
    script: r"export COPILOT_OFFLINE=true COPILOT_AUTO_UPDATE=false COPILOT_MODEL=gpt-4.1
        export COPILOT_PROVIDER_BASE_URL=https://api.openai.com/v1 COPILOT_PROVIDER_API_KEY=dummy
        echo
        exec $root/copilot --acp --stdio --no-auto-update --disable-builtin-mcps \
            --no-remote --no-remote-export",
    opens_session: false,
};

impl Agent {
    fn time_packed(&self, bench: &Bench, model: &Model, options: &str) -> f64 {
        let Self {
            pack, key, host, ..
        } = self;
        let endpoint = model.endpoint(host);
        let mut launcher = bench.launcher(&format!("run {pack} {options} --bind {key} {endpoint}"));
        launcher.env(key, "sk-or-v1-dummy");
        let started = Instant::now();
        let mut client = Client::start(&mut launcher);
        self.handshake(bench, &mut client);
        started.elapsed().as_secs_f64()
    }

    fn time_loose(&self, bench: &Bench, model: &Model) -> f64 {
        let Self {
            host,
            folder,
            script,
            ..
        } = self;
        let endpoint = model.endpoint(host);
        let mut launcher = bench.launcher(&format!(
            "exec tiny --allow-read ../{folder} --allow-host {host} {endpoint} -- sh -c"
        ));
        launcher.arg(format!(
            "cd ../{folder}; root=$PWD; cd ../workspace; {script}"
        ));
        let mut client = Client::start(&mut launcher);
        client.wire.next_line();
        let started = Instant::now();
        self.handshake(bench, &mut client);
        started.elapsed().as_secs_f64()
    }

    fn handshake(&self, bench: &Bench, client: &mut Client) {
        client.initialize();
        if self.opens_session {
            client.new_session(&bench.path("workspace"), &[]);
        }
    }
}

pub fn measure(bench: &mut Bench) {
    let model = Model::start(&ChatCompletions, []);

    bench.sh("mkdir -p npm/bin; cp tree/bin/node npm/bin");
    for mode in MODES {
        let options = format!("--isolation {mode}");
        bench.compare(
            9,
            (&format!("Pi to `session/new`, `{mode}`"), &|bench| {
                PI.time_packed(bench, &model, &options)
            }),
            ("unpatched Pi, no admission", &|bench| {
                PI.time_loose(bench, &model)
            }),
        );
    }

    bench.sh("rm -rf copilot; pack extract copilot-own-key copilot");
    bench.compare(
        5,
        ("Copilot to `initialize`", &|bench| {
            COPILOT.time_packed(bench, &model, "")
        }),
        ("its one file, no admission", &|bench| {
            COPILOT.time_loose(bench, &model)
        }),
    );
}
