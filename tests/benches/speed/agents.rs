//! Real agents, to their first answers.
//!
//! A real agent never runs unconfined here. The peer is the agent's files already on disk, started in a tiny pack's
//! sandbox and timed from the moment before its `exec`: so with no verification, no snapshot, no set-up and no gate.

use std::{process::Command, time::Instant};

use acpack_tests::{
    MODES,
    acp::Client,
    mock::{Model, chat_completions::ChatCompletions},
};

use crate::bench::Bench;

fn start_up(bench: &Bench, command: &mut Command, bare: bool, session: bool) -> f64 {
    let mut started = Instant::now();
    let mut client = Client::start(command);
    if bare {
        client.wire.next_line();
        started = Instant::now();
    }
    client.initialize();
    if session {
        client.new_session(&bench.path("workspace"), &[]);
    }
    started.elapsed().as_secs_f64()
}

pub fn measure(bench: &mut Bench) {
    let model = Model::start(&ChatCompletions, []);
    let packed = |bench: &Bench, pack: &str, key: &str, host: &str| {
        let mut launcher =
            bench.launcher(&format!("run {pack} --bind {key} {}", model.endpoint(host)));
        launcher.env(key, "sk-or-v1-dummy");
        launcher
    };
    let bare = |bench: &Bench, folder: &str, host: &str, script: &str| {
        let mut launcher = bench.launcher(&format!(
            "exec tiny --allow-read ../{folder} --allow-host {host} {} -- sh -c",
            model.endpoint(host)
        ));
        launcher.arg(format!(
            "cd ../{folder}; root=$PWD; cd ../workspace; {script}"
        ));
        launcher
    };

    // As npm installs it, with none of the pack's patches.
    bench.sh("mkdir -p npm/bin; cp tree/bin/node npm/bin");
    let pi = r#"printf '#!/bin/sh\nexec %s %s --offline --no-extensions --no-skills --no-prompt-templates --provider openrouter --model deepseek/deepseek-v4-flash-0731 "$@"\n' \
            $root/bin/node $root/node_modules/@earendil-works/pi-coding-agent/dist/cli.js > ~/pi; chmod +x ~/pi
        export PI_ACP_PI_COMMAND=~/pi PI_OFFLINE=1 PI_SKIP_VERSION_CHECK=1 PI_TELEMETRY=0 OPENROUTER_API_KEY=dummy
        mkdir -p ~/.pi/agent; echo '{"quietStartup": true}' > ~/.pi/agent/settings.json
        echo; exec $root/bin/node $root/node_modules/pi-acp/dist/index.js"#;
    for mode in MODES {
        let (pack, key, host) = (
            format!("pi --isolation {mode}"),
            "OPENROUTER_API_KEY",
            "openrouter.ai",
        );
        bench.compare(
            9,
            (&format!("Pi to `session/new`, `{mode}`"), &|bench| {
                start_up(bench, &mut packed(bench, &pack, key, host), false, true)
            }),
            ("unpatched Pi, no admission", &|bench| {
                start_up(bench, &mut bare(bench, "npm", host, pi), true, true)
            }),
        );
    }

    bench.sh("rm -rf copilot; pack extract copilot-own-key copilot");
    let copilot =
        "export COPILOT_OFFLINE=true COPILOT_PROVIDER_BASE_URL=https://api.openai.com/v1 COPILOT_MODEL=gpt-4.1
        export COPILOT_PROVIDER_API_KEY=dummy COPILOT_AUTO_UPDATE=false
        echo; exec $root/copilot --acp --stdio --no-auto-update --disable-builtin-mcps --no-remote --no-remote-export";
    let (key, host) = ("COPILOT_PROVIDER_API_KEY", "api.openai.com");
    bench.compare(
        5,
        ("Copilot to `initialize`", &|bench| {
            start_up(
                bench,
                &mut packed(bench, "copilot-own-key", key, host),
                false,
                false,
            )
        }),
        ("its one file, no admission", &|bench| {
            start_up(
                bench,
                &mut bare(bench, "copilot", host, copilot),
                true,
                false,
            )
        }),
    );
}
