//! Each credential of each profile, used by the real agent.

use std::collections::BTreeSet;

use acpack_format::Catalog;
use acpack_tests::{
    Run, World,
    mock::{
        Step, accounts, bedrock::Bedrock, generate_content::GenerateContent, messages::Messages,
        responses::Responses,
    },
    own_network,
    world::real_store,
};
use serde_json::json;

use crate::{
    manifest,
    rig::{Agent, Rig, Vendor},
    table::{AGENTS, CLAUDE, CODEX, COPILOT, GEMINI, GOOGLE, OPENAI, OPENCODE, OPENROUTER},
};

const fn login(agent: Agent, credential: &'static str, vendor: Vendor) -> Agent {
    Agent {
        credential,
        vendor,
        ..agent
    }
}

const ANTHROPIC_BEARER: Vendor = Vendor {
    api: &Messages,
    hosts: &["api.anthropic.com"],
    header: "authorization",
    key: "a-gateways-real-key",
    options: &[],
};
const FOUNDRY: Vendor = Vendor {
    hosts: &["team.services.ai.azure.com"],
    options: &["--env=ANTHROPIC_FOUNDRY_RESOURCE=team"],
    ..ANTHROPIC_BEARER
};
const AZURE: Vendor = Vendor {
    hosts: &["team.openai.azure.com"],
    options: &["--env=AZURE_RESOURCE_NAME=team"],
    ..OPENAI
};

/// The logins beside the one that each agent has in all other tests.
const LOGINS: &[Agent] = &[
    login(CLAUDE, "ANTHROPIC_AUTH_TOKEN", ANTHROPIC_BEARER),
    CLAUDE_SUBSCRIBER,
    login(CLAUDE, "ANTHROPIC_FOUNDRY_AUTH_TOKEN", FOUNDRY),
    login(
        CLAUDE,
        "ANTHROPIC_FOUNDRY_API_KEY",
        Vendor {
            header: "x-api-key",
            ..FOUNDRY
        },
    ),
    login(
        CLAUDE,
        "AWS_BEARER_TOKEN_BEDROCK",
        Vendor {
            api: &Bedrock,
            hosts: &[
                "bedrock-runtime.eu-west-1.amazonaws.com",
                "bedrock.eu-west-1.amazonaws.com",
            ],
            header: "authorization",
            key: "ABSK-the-real-key",
            options: &["--env=AWS_REGION=eu-west-1"],
        },
    ),
    login(CODEX, "CODEX_API_KEY", OPENAI),
    login(CODEX, "AZURE_OPENAI_API_KEY", AZURE),
    login(
        CODEX,
        "CODEX_ACCESS_TOKEN",
        Vendor {
            api: &accounts::CHATGPT,
            hosts: &["chatgpt.com", "auth.openai.com"],
            key: "at-the-real-key",
            ..OPENAI
        },
    ),
    login(
        CODEX,
        "CHATGPT_ACCESS_TOKEN",
        Vendor {
            api: &Responses,
            hosts: &["chatgpt.com"],
            header: "authorization",
            key: "eyJ.the-real-key",
            options: &["--env=CHATGPT_ACCOUNT_ID=account"],
        },
    ),
    login(
        GEMINI,
        "GOOGLE_API_KEY",
        Vendor {
            api: &GenerateContent,
            hosts: &["aiplatform.googleapis.com"],
            ..GOOGLE
        },
    ),
    login(
        GEMINI,
        "GOOGLE_CLOUD_ACCESS_TOKEN",
        Vendor {
            api: &accounts::CODE_ASSIST,
            hosts: &["cloudcode-pa.googleapis.com", "www.googleapis.com"],
            header: "authorization",
            key: "ya29.the-real-key",
            options: &[],
        },
    ),
    login(OPENCODE, "GOOGLE_GENERATIVE_AI_API_KEY", GOOGLE),
    login(OPENCODE, "OPENAI_API_KEY", OPENAI),
    login(OPENCODE, "OPENROUTER_API_KEY", OPENROUTER),
    GITHUB_COPILOT,
];

pub const CLAUDE_SUBSCRIBER: Agent = login(
    CLAUDE,
    "CLAUDE_CODE_OAUTH_TOKEN",
    Vendor {
        key: "sk-ant-oat01-the-real-key",
        ..ANTHROPIC_BEARER
    },
);

pub const GITHUB_COPILOT: Agent = Agent {
    provider: "copilot",
    credential: "COPILOT_GITHUB_TOKEN",
    vendor: Vendor {
        api: &accounts::GITHUB,
        hosts: &["*.githubcopilot.com", "api.github.com"],
        header: "authorization",
        key: "github_pat_the-real-key",
        options: &[],
    },
    ..COPILOT
};

#[test]
fn every_credential_has_a_test_and_a_place_in_the_manual() {
    let mut declared = BTreeSet::new();
    for provider in Catalog::BuiltIn.providers().unwrap() {
        // Pi has tests of its own, and Cursor cannot be fetched.
        if !["pi", "cursor"].contains(&provider.as_str()) {
            for name in manifest::profile(provider.as_str()).credentials.keys() {
                declared.insert(format!("| `{provider}` | `{name}` |"));
            }
        }
    }
    let row = |agent: &Agent| format!("| `{}` | `{}` |", agent.provider, agent.credential);
    assert_eq!(declared, AGENTS.iter().chain(LOGINS).map(row).collect());
    let page = manifest::providers_page();
    for row in declared {
        assert!(page.contains(&row), "{row}");
    }
}

#[test]
fn an_agent_is_not_started_with_a_login_that_it_would_ignore() {
    let world = World::new();
    for provider in ["claude", "codex", "cursor", "gemini", "opencode", "pi"] {
        let profile = manifest::profile(provider);
        let mut logins = profile.credentials.clone();
        logins.retain(|_, credential| credential.subdomain.is_none());
        let names: Vec<_> = logins.keys().map(ToString::to_string).collect();
        let own = json!({ "credentials": logins, "one_credential": profile.one_credential });
        let pack = world.install_script("#!/bin/sh\n", own);
        let launch = |command: &str, bound: &[&str], rest: &[&str]| {
            let mut launcher = world.launcher();
            launcher.args([command, &pack, "--offline", "--credential=EXTRA=extra.test"]);
            for name in bound {
                launcher.args(["--bind", name]).env(name, "a-real-key-4e1f");
            }
            launcher.args(rest).run()
        };

        let both = [&*names[0], &*names[1]];
        launch("run", &[both[0], "EXTRA"], &[]).ok();
        launch("exec", &both, &["--", "true"]).ok();
        let outcome = launch("run", &both, &[]);
        // These two offer the models of every key.
        if ["opencode", "pi"].contains(&provider) {
            outcome.ok();
        } else {
            outcome.refused(&format!("bind only one: {} or {}", both[0], both[1]));
        }
    }
}

fn each_login_finishes_a_turn(provider: &str) {
    let store = real_store(provider);
    own_network(|| {
        // One world lets the launches share a snapshot.
        let mut world = World::new();
        for agent in LOGINS.iter().filter(|agent| agent.provider == provider) {
            println!("{}", agent.credential);
            let mut rig = Rig::within(world, agent, &store, [Step::say("Done.")]);
            rig.options = vec!["--snapshot=shared".into()];
            rig.session = Some(agent.credential);
            rig.turn("auto", &[]);
            rig.assert_key_was_brokered();
            world = rig.world;
        }
    });
}

macro_rules! providers {
    ($($provider:ident),*) => {$(
        #[test]
        #[ignore = "builds and starts a large agent; run by .ci/run"]
        fn $provider() {
            each_login_finishes_a_turn(stringify!($provider));
        }
    )*};
}

providers!(claude, codex, gemini, opencode, copilot);
