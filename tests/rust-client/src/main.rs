//! `rust-client AGENT_COMMAND MCP_SERVER_JSON PROMPT [SESSION]`
//!
//! Runs one turn in a new or loaded session. It denies the tool calls whose title has "denied" in it, and prints each
//! update and then the session's id, a line each.

use std::{env, error::Error};

use agent_client_protocol::{
    AcpAgent, Agent, Client, on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            InitializeRequest, LoadSessionRequest, McpServer, NewSessionRequest,
            PermissionOptionKind, PromptRequest, RequestPermissionOutcome,
            RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome,
            SessionId, SessionNotification,
        },
    },
};

fn decide(request: &RequestPermissionRequest) -> RequestPermissionResponse {
    let is_denied = request
        .tool_call
        .fields
        .title
        .as_ref()
        .is_some_and(|title| title.contains("denied"));
    let kind = if is_denied {
        PermissionOptionKind::RejectOnce
    } else {
        PermissionOptionKind::AllowOnce
    };
    let option = request.options.iter().find(|option| option.kind == kind);
    RequestPermissionResponse::new(
        option.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            ))
        }),
    )
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [command, server, prompt, session @ ..] = &arguments[..] else {
        return Err("too few arguments".into());
    };
    let cwd = env::current_dir()?;
    let servers = vec![serde_json::from_str::<McpServer>(server)?];
    let turn = async |agent: ConnectionTo<Agent>| {
        agent
            .send_request(InitializeRequest::new(ProtocolVersion::V1))
            .block_task()
            .await?;
        let session = match session.first().cloned().map(SessionId::new) {
            Some(id) => {
                agent
                    .send_request(LoadSessionRequest::new(id.clone(), cwd).mcp_servers(servers))
                    .block_task()
                    .await?;
                id
            }
            None => {
                agent
                    .send_request(NewSessionRequest::new(cwd).mcp_servers(servers))
                    .block_task()
                    .await?
                    .session_id
            }
        };
        agent
            .send_request(PromptRequest::new(
                session.clone(),
                vec![prompt.clone().into()],
            ))
            .block_task()
            .await?;
        println!("{session}");
        Ok(())
    };
    let client = Client
        .v1()
        .on_receive_notification(
            async |notification: SessionNotification, _| {
                println!("{}", serde_json::json!(notification.update));
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async |request: RequestPermissionRequest, responder, _| {
                responder.respond(decide(&request))
            },
            on_receive_request!(),
        );
    Ok(futures::executor::block_on(
        client.connect_with(command.parse::<AcpAgent>()?, turn),
    )?)
}
