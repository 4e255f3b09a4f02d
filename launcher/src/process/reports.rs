//! Acting on what the supervisor reports while the agent runs.

use std::sync::{Arc, mpsc::Sender};

use super::{inbox::Update, protocol::SupervisorReport, supervisor_handle::Supervisor};
use crate::{
    egress::{Proxy, direct::Direct},
    notice::Notify,
};

/// Where each of the supervisor's reports goes.
pub struct Reports {
    pub supervisor: Arc<Supervisor>,
    pub proxy: Proxy,
    pub direct: Direct,
    pub notify: Notify,
    pub loopback_opened: Sender<bool>,
    pub post: Box<dyn Fn(Update) + Send>,
}

impl Reports {
    /// Acts on the reports until the last, and gives how the supervisor ended.
    pub fn carry(self) -> Update {
        while let Some(report) = self.supervisor.next_report() {
            match report {
                SupervisorReport::ProxyConnection { connection } => {
                    self.proxy.serve(connection.0.into())
                }
                SupervisorReport::LoopbackConnection {
                    connection,
                    destination,
                    fallback,
                } => self.proxy.relay(connection.0.into(), destination, fallback),
                SupervisorReport::MayConnect { question, address } => {
                    let is_admitted = self.direct.admits(address);
                    self.supervisor.give_verdict(question, is_admitted);
                }
                SupervisorReport::DirectConnection {
                    connection,
                    address,
                } => self.direct.serve(connection.0.into(), address),
                SupervisorReport::ServiceUsed { service } => self.proxy.record_service(service),
                SupervisorReport::NameQueries { socket } => self.direct.answer_queries(socket.0),
                SupervisorReport::PublishedConnection { host, agent } => {
                    self.direct.join_published(host.0.into(), agent.0.into());
                }
                SupervisorReport::LoopbackOpened { succeeded } => {
                    let _ = self.loopback_opened.send(succeeded);
                }
                SupervisorReport::Stopped => (self.post)(Update::AgentStopped),
                SupervisorReport::Notice(notice) => (self.notify)(notice),
                SupervisorReport::Ended {
                    status,
                    leftover_processes,
                } => {
                    return Update::AgentEnded {
                        status,
                        leftover_processes,
                    };
                }
                SupervisorReport::Ready { .. }
                | SupervisorReport::Started
                | SupervisorReport::Failed(_) => break,
            }
        }
        Update::SupervisorGone
    }
}
